# shellcheck shell=sh
# Drives the explorer in a real terminal: tmux, on a private socket.
# shellcheck source=tests/support/check.sh
. "${STAGECUT_SOURCE:-.}/tests/support/check.sh"
need tmux
LANG=C.UTF-8
export LANG

terminal() { tmux -u -f /dev/null -S "$work/socket" "$@"; }
screen() { terminal capture-pane -p; }
keys() { terminal send-keys "$@"; }
type_line() { keys -l "$1" && keys Enter; }
# mouse BUTTON COLUMN ROW M|m
report() { printf '\033[<%s;%s;%s%s' "$@"; }
mouse() { keys -l "$(report "$@")"; }
row_of() { screen | grep -n -m1 -e "$1" | cut -d: -f1; }

eventually() {
    tries=0
    until "$@"; do
        tries=$((tries + 1))
        [ $tries -lt 1200 ] || { echo "never: $*" && screen && return 1; }
        sleep 0.05
    done
}
shows() { screen | grep -q -e "$1"; }
lacks() { ! shows "$1"; }
see() { eventually shows "$1"; }
is() { [ "$(terminal display -p "#{$1}")" = "$2" ]; }

explorer_child() { cat "/proc/$1/task/$1/children"; }
signal() { kill "-$1" "$(explorer_child "$(terminal display -p '#{pane_pid}')" | tr -d ' ')"; }

# open COLUMNS ROWS COMMAND: in a shell, so that what it leaves behind can be seen.
open() {
    signal KILL 2>/dev/null || true # or the last explorer would leave its plan to be recovered
    rm -rf .local .config ./*.json
    terminal new-window "exec env PS1='ready> ' ENV= sh -i"
    terminal kill-window -a
    terminal resize-window -x "$1" -y "$2"
    see 'ready>'
    type_line "$3; echo status \$?"
    see 'limit: '
}
# drag COLUMN ROW COLUMN ROW
drag() { keys -l "$(report 0 "$1" "$2" M)$(report 32 "$3" "$4" M)$(report 0 "$3" "$4" m)"; }

terminal new-session -d -x 80 -y 24 'exec sh'
terminal set -g status off
