# One Makefile for the whole tree. src, data and tests each list their files in a module.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/tests -DMANUAL_FOLDER='"$(mandir)"' \
	$(NCURSES_CFLAGS) $(READLINE_CFLAGS) $(CGRAPH_CFLAGS) $(YAJL_CFLAGS) $(ZLIB_CFLAGS) \
	$(INIH_CFLAGS) $(YAML_CFLAGS) $(CMOCKA_CFLAGS)
# Tables leave out the fields that are zero, and their functions share one signature.
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unused-parameter
core_libs = src/libstagecut.a $(CGRAPH_LIBS) $(YAJL_LIBS) $(ZLIB_LIBS) $(INIH_LIBS) $(YAML_LIBS)
terminal_libs = $(READLINE_LIBS) $(NCURSES_LIBS)

dist_man_MANS = \
	man/stagecut-accuracy.7 \
	man/stagecut-capture.7 \
	man/stagecut-explorer.7 \
	man/stagecut-exports.5 \
	man/stagecut-families.5 \
	man/stagecut-formats.5 \
	man/stagecut-hardware.5 \
	man/stagecut-jobs.5 \
	man/stagecut-json.5 \
	man/stagecut-model.7 \
	man/stagecut-optimizer.7 \
	man/stagecut-plans.5 \
	man/stagecut-serving.7 \
	man/stagecut-tutorial.7 \
	man/stagecut-weights.5 \
	man/stagecut.1

EXTRA_DIST = bootstrap
CLEANFILES =

include src/module.am
include data/module.am
include tests/module.am
include tests/llama/module.am
include tests/torch/module.am
include tests/tutorial/module.am
include data/bundle/module.am

# Stops `make check` before it compiles a test. The variable keeps automake from taking this for
# a rule that replaces its own.
if !HAVE_CMOCKA
needs_cmocka = check-am
$(needs_cmocka): no-cmocka
endif
.PHONY: no-cmocka
no-cmocka:
	@echo "The tests need cmocka: install the package libcmocka-dev (Debian, Ubuntu) or" >&2
	@echo "libcmocka-devel (Fedora), and run ./bootstrap again. stagecut itself does not." >&2
	@exit 1

# For linters.
.PHONY: print-flags
print-flags:
	@echo '-DPACKAGE_STRING="stagecut"' $(AM_CPPFLAGS) $(AM_CFLAGS)
