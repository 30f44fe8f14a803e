# One Makefile for the whole tree. src, data and tests each list their files in a module.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/tests -DMANUAL_FOLDER='"$(mandir)"' \
	$(NCURSES_CFLAGS) $(READLINE_CFLAGS) $(CGRAPH_CFLAGS) $(YAJL_CFLAGS) $(ZLIB_CFLAGS) \
	$(INIH_CFLAGS) $(YAML_CFLAGS) $(CMOCKA_CFLAGS)
# Tables leave out the fields that are zero, and their functions share one signature.
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unused-parameter
core_libs = src/libstagecut.a $(CGRAPH_LIBS) $(YAJL_LIBS) $(ZLIB_LIBS) $(INIH_LIBS) $(YAML_LIBS)
terminal_libs = $(READLINE_LIBS) $(NCURSES_LIBS)

dist_man_MANS = \
	man/stagecut-formats.5 \
	man/stagecut-hardware.5 \
	man/stagecut-model.7 \
	man/stagecut-weights.5 \
	man/stagecut.1

EXTRA_DIST = bootstrap
CLEANFILES =

include src/module.am
include data/module.am
include tests/module.am
include tests/llama/module.am
include tests/torch/module.am
include src/parts/module.am
include src/launch/module.am

# For linters.
.PHONY: print-flags
print-flags:
	@echo '-DPACKAGE_STRING="stagecut"' $(AM_CPPFLAGS) $(AM_CFLAGS)
