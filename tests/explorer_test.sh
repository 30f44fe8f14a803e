#!/bin/sh
# The explorer, as a user works it.
# shellcheck source=tests/support/terminal.sh
. "${STAGECUT_SOURCE:-.}/tests/support/terminal.sh"
example() { open 80 24 "stagecut --bandwidth 10GB/s $*"; }
restored() {
    eventually is alternate_on 0
    is mouse_any_flag 0
    is cursor_flag 1
    type_line 'stty -a | grep -c -e -icanon -e "-echo "'
    see '^0$'
}
# saved_has PATTERN: the plan, once written, reports so.
saved_has() {
    rm -f plan.json
    type_line ':write plan.json'
    eventually test -s plan.json
    stagecut plan.json >report || [ $? = 3 ]
    grep -e "$1" report || { cat report && false; }
}

drag_updates_as_it_goes() {
    open 80 24 "TERM=$1 stagecut --bandwidth 10GB/s"
    see 'period 66.8 ms'
    row=$(row_of 'cut 1')
    mouse 0 5 "$row" M
    mouse 32 5 $((row - 1)) M
    see '+12% on start'
    keys -l "$(report 32 5 $((row - 2)) M)$(report 32 5 $((row - 3)) M)"
    see 'cut 1 . 192 MB'
    [ "$(row_of 'cut 1')" = $((row - 3)) ]
    mouse 0 5 $((row - 3)) m
    saved_has 'split 4,9,6,6'
    keys u
    saved_has 'split 7,6,6,6'
    keys C-r q
    see 'Unsaved changes'
    keys y
    see 'status 0'
    restored
}

drag_scrolls_at_the_edge() {
    open 80 24 'stagecut example:resnet18 --split 5,65'
    row=$(row_of 'cut 1')
    keys -l "$(report 0 5 "$row" M)$(report 32 5 23 M)"
    see 'View(-1)'
    mouse 0 5 23 m
    saved_has 'split 69,1'
}

strip_drags_on_a_wide_screen() {
    open 250 50 'stagecut --split 23,2'
    row=$(row_of '^model')
    keys -l "$(report 0 231 "$row" M)$(report 32 104 "$row" M)$(report 0 104 "$row" m)"
    saved_has 'split 10,15'
}

keys_edit_the_plan() {
    example
    keys ']' J J K
    saved_has 'split 8,5,6,6'
    keys m g j j s
    saved_has 'split 3,10,6,6, replicas 1,1,1,1'
    keys + + -
    saved_has 'replicas 1,2,1,1, on 5 GPUs'
}

optimizes_and_warns_of_memory() {
    example --gpus 4 --straight
    keys o
    see 'proven best'
    type_line ':set memory 2GB'
    see 'DOES NOT FIT'
    see 'OVER'
    keys o
    see 'no plan fits'
    keys u u
    eventually lacks 'OVER'
}

a_failure_changes_nothing() {
    example
    echo nonsense >bad.txt
    for line in ':open bad.txt' ':set gpus many' ':set split 1,2' ':write /no/such/folder/x' ':frob'; do
        type_line "$line"
        eventually lacks '? help'
        keys Escape
        see '? help'
    done
    keys u
    see 'nothing to undo'
    type_line ':open example:resnet18'
    see '^resnet18 .* 10 GB/s'
    keys J
    type_line ':open example:vgg19'
    keys q
    see 'Unsaved changes before :open'
}

prompt_completes_and_recalls() {
    example
    keys -l ':set sche' && keys Tab g Tab Enter
    see 'schedule is gpipe'
    keys -l ':set gpu H' && keys Tab
    see 'H100-PCIe H20 H20-3e H200'
    keys Escape
    see '? help'
    keys u : Up Enter
    see 'schedule is gpipe'
    keys : C-r s e t Escape
    see '? help'
    keys u : Enter
    see 'pipedream'
}

finds_inspects_and_scrolls() {
    example
    type_line '/fc1'
    keys Enter
    see 'weights 392 MB'
    keys q g
    see 'Conv2d_1_1'
    mouse 65 10 10 M
    eventually lacks 'Conv2d_1_1'
    keys '?'
    see 'Mouse'
    keys Escape
    type_line ':open example:llama3-8b'
    type_line ':fold repeats'
    see '8 of 32'
    keys 2
    see '^ *0 .8 of 32. 32'
    lacks 'block 5'
    type_line ':fold off'
    see '^ *0 block 5'
}

settings_that_apply_come_first() {
    open 80 24 'stagecut example:llama3-8b'
    keys 7
    see '^gpu .*Common'
    see '^tp '
    lacks '^price'
    keys G
    see 'No effect'
    type_line '/sequence-parallel'
    see 'no effect: tp is 1'
    type_line ':set tp 2'
    see '^sequence-parallel *◀on .*shard the norms'
}

every_view_works() {
    example --gpus 4 --schedule 1f1b --microbatches 4
    keys 2 l l
    eventually sh -c "tmux -S '$work/socket' capture-pane -p | sed -n 4p | grep -q FC1"
    keys Tab
    see 'stage 0 *F0.*F1.*B3'
    see 'stage 3 .*[FB]'
    keys + + l
    eventually lacks '│0 ms'
    keys Tab
    see 'What limits this plan: stage 0 compute'
    keys c Tab
    see 'data parallel'
    see 'plan 1'
    keys j j j Enter
    see 'adopted'
    keys 6
    see '^16 '
    keys 7 j l
    see 'gpus is 5'
    keys a l
    see 'gpus is 6; .*\(optimized\|best\)'
}

search_lists_and_adopts() {
    open 100 30 'stagecut example:llama3-8b --gpus 8 --target megatron'
    keys O
    see 'held fixed: global batch 32'
    keys Enter
    see 'adopted pp='
    type_line ':export megatron'
    see '--num-layers 32'
    eventually is mouse_any_flag 0
    terminal set -g set-clipboard on
    keys y
    see 'sent this page'
    terminal show-buffer | grep -e '--tensor-model-parallel-size'
}

# Its optimizer never ends: there is no proof to be had, and the limit is a day.
endless() {
    awk 'BEGIN { print "name,forward_ms,backward_ms,output_bytes,parameter_bytes"
                 for (i = 0; i < 400; i++) print "n" i "," 1 + i % 7 + i / 99 ",2,9000000,0" }' >long.csv
    open 100 30 "stagecut long.csv --gpus 12 --schedule zbv --time-limit 86400 $*"
}

escape_keeps_the_best_so_far() {
    endless --straight
    keys o
    see 'Esc stops'
    see '% on start'
    keys Escape
    see 'within .* of the best'
}

looking_leaves_the_work_running() {
    endless --straight
    keys B
    see 'Esc stops'
    keys G
    see 'n399'
    type_line /n123
    keys Enter
    see 'Layer 124 of 400'
    keys q 2
    see 'stage layer'
    mouse 0 4 "$(row_of ' layers  costs ')" M
    see 'n123'
    type_line :frob
    see 'unknown command'
    terminal resize-window -x 90 -y 20
    eventually sh -c "tmux -S '$work/socket' capture-pane -p | sed -n 20p | grep -q 'Esc stops'"
}

editing_stops_the_work_and_then_acts() {
    endless --straight
    keys o
    see '% on start'
    keys g 2 r
    see 'recompute 2 of'
    lacks 'Esc stops'
    see '% on start'
    keys u u
    eventually lacks '% on start'
    keys o
    see '% on start'
    type_line :keep
    see 'kept as'
    keys u
    eventually lacks '% on start'
    keys o
    see '% on start'
    keys q
    see 'Unsaved changes'
    keys y
    see 'status 0'
}

a_drag_stops_the_work() {
    endless --straight --stages 12
    keys o
    see 'Esc stops'
    row=$(row_of n3)
    drag 9 "$row" 9 $((row + 1))
    see 'within .* of the best'
}

a_command_typed_ahead_waits_for_the_result() {
    endless --straight
    keys -l "$(printf 'o:write plan.json\r')"
    see 'keys are waiting'
    [ ! -e plan.json ]
    keys Escape
    eventually test -s plan.json
}

tables_fill_as_the_work_goes() {
    endless --straight
    keys 5
    see 'Esc stops'
    see '^current '
    keys 1
    eventually lacks 'Esc stops'
    see '^. n0 '
    keys 5
    see 'Esc stops'
    keys Escape
    see 'one GPU'
    keys 6
    see 'sweeping'
    see '^1 '
    keys q
    see 'status 0'
}

a_search_lists_its_best_so_far() {
    endless --straight
    keys O
    see 'searching'
    see '^best so far: pp='
    keys Enter
    see 'adopted pp='
}

the_explanation_fills_in_after_the_frame() {
    endless
    keys o
    see 'looking for the best pipeline'
    keys Escape
    see 'optimized in'
    type_line ':view explain'
    see 'looking for the best pipeline'
    see 'What limits this plan'
    lacks 'other hardware'
    type_line ':set time-limit 0.1'
    see 'one more GPU'
    keys Escape
    see '^. n0 '
}

survives_resizing_and_suspending() {
    example
    for size in '30 8' '50 12' '250 60' '81 25'; do
        terminal resize-window -x "${size% *}" -y "${size#* }"
        keys 3 5 7 1
    done
    eventually sh -c "tmux -S '$work/socket' capture-pane -p | sed -n 25p | grep -q '? help'"
    keys C-z
    see 'Stopped'
    restored
    type_line fg
    see 'limit: '
    eventually is mouse_sgr_flag 1
}

plain_terminals_get_plain_text() {
    open 80 24 'LC_ALL=C NO_COLOR=1 stagecut example:resnet18'
    see '^\*| *Conv2d.*##'
    screen | LC_ALL=C grep '[^ -~]' && false
    terminal capture-pane -p -e | grep '\[3[0-8]' && false
    true
}

names_stay_text() {
    printf 'name,forward_ms,backward_ms,output_bytes,parameter_bytes\na\033]2;owned\007\033[2J,1,2,3,4\n' >odd.csv
    printf '\346\274\242\345\255\227\302\233%%n,1,2,3,4\n' >>odd.csv
    open 80 24 'cat odd.csv | stagecut'
    see 'a?]2;owned??\[2J'
    see '漢字?%n'
    keys Enter
    see 'Layer 1 of 2'
    terminal display -p '#{pane_title}' | grep owned && false
    true
}

a_signal_loses_no_work() {
    example
    keys ']' J
    see '^vgg19\*'
    signal "$1"
    see "status $2"
    restored
    type_line 'stagecut example:resnet18'
    see 'Recover the unsaved plan of vgg19, 2'
    keys y
    see '^vgg19\*.* 10 GB/s'
    saved_has 'split 8,5,6,6'
    keys q
    eventually rmdir .local/state/stagecut/recovered
}

a_dropped_connection_loses_no_work() {
    example
    keys ']' K
    see '^vgg19\*'
    terminal new-window sh
    terminal kill-window -a
    eventually sh -c 'stagecut .local/state/stagecut/recovered/*.json 2>&1 | grep -q "split 6,7,6,6"'
}

own_commands_take_any_argument() {
    example
    for command in $(sed -n '/^const Command explorer_commands/,$s/^ *{"\([a-z-]*\)".*/\1/p' \
        "$source_folder/src/tui/actions.c" | grep -v -e quit -e suspend -e '^man$') move replicas; do
        for argument in '' 0 -1 'a b c' 99999999999 '%n "'; do
            type_line ":$command $argument"
        done
    done
    for command in quit quit! suspend man; do
        type_line ":$command a b c"
    done
    type_line ':set gpu T4'
    see 'gpu is T4'
    type_line ':quit!'
    see 'status 0'
}

keys_take_a_count() {
    example
    keys ']' 3 J
    saved_has 'split 10,3,6,6'
    see 'stage 1  GPU 1'
    keys u
    saved_has 'split 7,6,6,6'
    keys g 1 2 j Enter
    see 'Layer 12 of 25'
    keys q g 0 3 j 2 r
    see 'recompute 2 of 7'
    keys 4
    see 'What limits this plan'
    keys 1
    see 'recompute 2 of 7'
    keys 5
    see 'data parallel'
    keys Escape
}

stages_and_layers_have_what_ifs() {
    open 100 30 'stagecut example:llama3-8b --gpu H100 --stages 4 --tp 2'
    keys d && type_line L40S
    see '2 x L40S + 6 x H100'
    see 'stage 0  L40S 0-1'
    keys D && type_line 20GB
    see 'DOES NOT FIT'
    keys u L && type_line 1GB/s
    see 'cut 1 .* at 1 GB/s'
    keys j j i j '*' && type_line 0.5
    see 'attention *×0.5'
    keys j f
    see 'mlp *frozen'
    keys j j F
    see 'embedding *frozen'
    type_line ':write plan.json'
    eventually test -s plan.json
    stagecut plan.json --json >out
    for setting in 'gpu": "L40S,H100,H100,H100' 'cut_bandwidth": "1=1GB/s' \
        'scale": "block1.attention=0.5' 'freeze": "embedding..block2'; do
        grep "$setting" out
    done
    keys u u u u u
    see ' 8 x H100'
    lacks frozen
}

chosen_orders_and_blocks_can_be_tuned() {
    printf 'name,forward_ms,backward_ms,output_bytes,parameter_bytes,saved_bytes\n' >six.csv
    printf 'n%s,1,2,0,0,1e9\n' 0 1 2 3 4 5 >>six.csv
    cards='--gpus 2 --gpu T4,H100 --profile-gpu T4 --memory 1.5GB,5GB --reserve 0'
    open 100 30 "stagecut six.csv $cards --schedule 1f1b --recompute auto --time-limit 600"
    keys o
    see 'stand as H100,T4'
    see 'stage 0  H100 0 .* recompute full'
    keys g 1 r
    see 'recompute 1 of 5'
    see 'DOES NOT FIT'
    keys u d && type_line L4
    see 'stage 0  L4 0'
}

the_map_drags_cuts_and_layers() {
    example --stages 4
    keys M
    see 'map: time'
    drag 37 4 29 4
    saved_has 'split 5,8,6,6'
    drag 9 5 9 4
    saved_has 'split 6,7,6,6'
    keys H H
    see 'map: weights'
    keys H Escape
    see '^mem '
}

a_dragged_layer_takes_its_branch() {
    printf '%s\n' name,forward_ms,backward_ms,output_bytes,parameter_bytes,inputs in,1,1,1,1, \
        left1,1,1,2,1,in left2,1,1,3,1,left1 right,1,1,4,1,in 'join,1,1,1,1,left2 right' >fork.csv
    open 80 24 'stagecut fork.csv --split 4,1'
    drag 9 "$(row_of left1)" 9 "$(row_of join)"
    see 'moved 2 layers to stage 1'
    [ "$(row_of right)" -lt "$(row_of 'cut 1')" ]
    keys '[' Enter
    see '1 B  *in → left1$'
    see '4 B  *right → join$'
}

no_pipeline_is_said_so() {
    open 80 24 'stagecut example:resnet18 --gpus 4'
    keys o
    see 'no pipeline is best here'
    keys u B
    see 'proven best cuts'
    saved_has 'replicas 1,1,1,1'
}

start_up_file_gives_defaults() {
    example
    keys q
    see 'status 0'
    mkdir -p .config/stagecut
    printf '# mine\nset gpu T4\nset bandwidth 1GB/s\nview costs\n' >.config/stagecut/startup
    type_line 'stagecut --bandwidth 7GB/s'
    see '4 x T4, 7 GB/s'
    see 'stage layer'
    see 'memory and links of T4'
    type_line ':write .config/stagecut/startup'
    see 'would be lost'
}

serving_is_live_under_a_drag() {
    open 80 24 'stagecut example:llama3-8b --gpu RTX4090,L4 --split 6,28 --output-len 100'
    see 'cache'
    before=$(screen | grep -o 'TPOT [0-9.]*')
    row=$(row_of 'cut 1')
    mouse 0 5 "$row" M
    mouse 32 5 $((row + 3)) M
    eventually lacks "$before "
    mouse 0 5 $((row + 3)) m
    see 'cut 1 . 8.19 kB'
    keys P
    see 'cut 1 . 16.8 MB'
    keys 3
    see 'Decode Prefill'
}

the_frontier_is_plotted_and_adopted() {
    open 80 24 'stagecut example:llama3-8b --gpu H100 --gpus 4 --output-len 100'
    keys C
    see 'tokens/s/user'
    keys j j Enter
    see 'adopted pp=1 dp=1 tp=4 serve 2048+100 c=4'
    type_line ':unset output-len'
    keys P
    see 'there is one phase'
}

for kind in xterm-256color tmux-256color screen vt100; do
    check "a drag under $kind" drag_updates_as_it_goes $kind
done
for test in drag_scrolls_at_the_edge strip_drags_on_a_wide_screen keys_edit_the_plan \
    optimizes_and_warns_of_memory a_failure_changes_nothing prompt_completes_and_recalls \
    finds_inspects_and_scrolls every_view_works search_lists_and_adopts \
    escape_keeps_the_best_so_far survives_resizing_and_suspending plain_terminals_get_plain_text \
    names_stay_text a_dropped_connection_loses_no_work start_up_file_gives_defaults \
    own_commands_take_any_argument keys_take_a_count stages_and_layers_have_what_ifs \
    the_map_drags_cuts_and_layers a_dragged_layer_takes_its_branch no_pipeline_is_said_so \
    serving_is_live_under_a_drag the_frontier_is_plotted_and_adopted \
    settings_that_apply_come_first looking_leaves_the_work_running a_drag_stops_the_work \
    editing_stops_the_work_and_then_acts a_command_typed_ahead_waits_for_the_result \
    a_search_lists_its_best_so_far chosen_orders_and_blocks_can_be_tuned \
    tables_fill_as_the_work_goes the_explanation_fills_in_after_the_frame; do
    check $test $test
done
check SIGHUP a_signal_loses_no_work HUP 129
check SIGTERM a_signal_loses_no_work TERM 143
check "a crash" a_signal_loses_no_work SEGV 139
terminal kill-server
finish
