AC_INIT([stagecut], [0.2])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_AUX_DIR([.aux])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
: "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_PROG_RANLIB
AC_SYS_LARGEFILE
AC_CHECK_LIB([m], [sqrt])
AC_SEARCH_LIBS([pthread_create], [pthread])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])

dnl STAGECUT_NEED(VARIABLE, pkg-config module, Debian package, Fedora package)
dnl bootstrap reads these lines too.
stagecut_missing=
AC_DEFUN([STAGECUT_NEED], [PKG_CHECK_MODULES([$1], [$2], [],
  [stagecut_missing="$stagecut_missing
  $2: the package $3 (Debian, Ubuntu) or $4 (Fedora)"])])
STAGECUT_NEED([NCURSES], [ncursesw], [libncurses-dev], [ncurses-devel])
STAGECUT_NEED([READLINE], [readline], [libreadline-dev], [readline-devel])
STAGECUT_NEED([CGRAPH], [libcgraph], [libgraphviz-dev], [graphviz-devel])
STAGECUT_NEED([YAJL], [yajl], [libyajl-dev], [yajl-devel])
STAGECUT_NEED([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])
STAGECUT_NEED([INIH], [inih], [libinih-dev], [inih-devel])
STAGECUT_NEED([YAML], [yaml-0.1], [libyaml-dev], [libyaml-devel])
AS_IF([test -n "$stagecut_missing"], [AC_MSG_ERROR([these libraries are missing:$stagecut_missing
If you cannot install them, run "make bundle" on a machine that has them, and unpack its tarball here.])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
