/* For hashes, and for random numbers that are the same on every machine. */
#ifndef STAGECUT_SCRAMBLE_H
#define STAGECUT_SCRAMBLE_H

#include <stdint.h>

/* Spreads the bits of a number. */
static inline uint64_t scramble(uint64_t number)
{
    number = (number + 0x9e3779b97f4a7c15u) * 0xbf58476d1ce4e5b9u;
    number = (number ^ number >> 29) * 0x94d049bb133111ebu;
    return number ^ number >> 32;
}

#endif
