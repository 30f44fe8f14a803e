# One Makefile for the whole tree. Each part lists its own files in a module.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/tests -DMANUAL_FOLDER='"$(mandir)"' \
	$(NCURSES_CFLAGS) $(READLINE_CFLAGS) $(CGRAPH_CFLAGS) $(YAJL_CFLAGS) $(ZLIB_CFLAGS) \
	$(INIH_CFLAGS) $(CMOCKA_CFLAGS)
# Tables leave out the fields that are zero, and their functions share one signature.
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unused-parameter
core_libs = src/libstagecut.a $(CGRAPH_LIBS) $(YAJL_LIBS) $(ZLIB_LIBS) $(INIH_LIBS)

bin_PROGRAMS = src/stagecut
src_stagecut_SOURCES = src/main.c
src_stagecut_LDADD = $(core_libs) $(READLINE_LIBS) $(NCURSES_LIBS)

noinst_LIBRARIES = src/libstagecut.a
src_libstagecut_a_SOURCES =
nodist_src_libstagecut_a_SOURCES = data/embedded.c

# Files of data/ that are compiled in.
embedded =
data/embedded.c: $(srcdir)/data/embed.sh $(embedded) Makefile
	$(AM_V_GEN)$(MKDIR_P) data && $(SHELL) $(srcdir)/data/embed.sh $(srcdir) $(embedded) >$@.tmp && mv $@.tmp $@

# A test program NAME is built from NAME.c alone.
check_LIBRARIES = tests/libsupport.a
tests_libsupport_a_SOURCES = tests/support/support.c tests/support/support.h
LDADD = tests/libsupport.a $(core_libs) $(CMOCKA_LIBS)
check_PROGRAMS =
test_scripts =
TESTS = $(check_PROGRAMS) $(test_scripts)
AM_TESTS_ENVIRONMENT = STAGECUT_SOURCE='$(abs_srcdir)'; export STAGECUT_SOURCE;

EXTRA_PROGRAMS =
dist_man_MANS =
EXTRA_DIST = bootstrap data/embed.sh tests/fixtures $(embedded) $(test_scripts)
CLEANFILES = data/embedded.c $(EXTRA_PROGRAMS)

# For linters.
.PHONY: print-flags
print-flags:
	@echo '-DPACKAGE_STRING="stagecut"' $(AM_CPPFLAGS) $(AM_CFLAGS)

include src/module.am
include src/predict/module.am
include src/read/module.am
include src/read/torchviz/module.am
include src/export/module.am
