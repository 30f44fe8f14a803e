/* The labels of torchviz's nodes. Their line breaks may have become spaces, or a written \n. */
#ifndef STAGECUT_TORCHVIZ_LABEL_H
#define STAGECUT_TORCHVIZ_LABEL_H

#include "base/string_list.h"
#include "read/shape.h"

/* Turns each written \n, \l and \r into white space. */
void label_tidy(char *label);
/* The shape in a tensor's label, "NAME (5, 3)"; unknown for any other label. */
TensorShape label_tensor_shape(const char *label);
/* The name of a tensor or of an operator. The caller frees it. */
char *label_tensor_name(const char *label);
char *label_operator_name(const char *label);

/* The value of an attribute of show_attrs as a list of numbers; unknown if it is no such thing. */
TensorShape label_numbers(const char *label, const char *key);
/* The one at `index`, or the only one. */
double label_number(const char *label, const char *key, int index, double otherwise);
bool label_has(const char *label, const char *key);
bool label_is_true(const char *label, const char *key);
/* The keys of the attributes that are single tensors, in order. */
Strings label_saved_keys(const char *label);

#endif
