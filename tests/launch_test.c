/* Launch scripts and configs, as lists of options. */
#include "support/support.h"

#include "launch/launch.h"
#include "support/launch_text.h"

#include <unistd.h>

typedef struct {
    const char *text, *summary, *variables;
} Case;

static void check_cases(const Case *cases, int count)
{
    int wrong = 0;
    for (int i = 0; i < count; i++) {
        const char *summary =
            launch_read(cases[i].text, cases[i].variables ? cases[i].variables : "");
        if (!text_equal(summary, cases[i].summary) && ++wrong)
            print_error("%s\ngives  %s\nwanted %s\n", cases[i].text, summary, cases[i].summary);
    }
    assert_int_equal(wrong, 0);
}

static void values_are_worked_out(void **state)
{
    static const Case cases[] = {
        {"A=${A:-4}; : ${B:=2}; vllm --a $A --b \"$B\" ${A:+--c} ${D:+--d}", "vllm: a=4 b=2 c"},
        {"A=${A:-4}; B=1; vllm --a $A --b $B --c ${2:-9}", "vllm: $A=8 $B=1 a=8 b=1 c=7",
         "A=8 B=5 2=7"},
        {"P=/x/y.tar.gz; vllm --a ${P##*/} --b ${P%.*} --c ${P//./-} --d ${P:3:1} --e ${#P}",
         "vllm: a=y.tar.gz b=/x/y.tar c=/x/y-tar-gz d=y e=11"},
        {"N=3; let M=N*2; ((M++))\n"
         "vllm --a $((1 + N * 2 ** 2)) --b $M --c `expr $N \\* 2` --d $[7/2]",
         "vllm: a=13 b=7 c=6 d=3"},
        {"A=(--a 1 # one\n"
         " \"--b\" \"x y\"); A+=(--c); A[1]=2\n"
         "vllm \"${A[@]}\" --n ${#A[@]}",
         "vllm: a=2 b=x y c n=5"},
        {"declare -A L=([7b]=32 [70b]=80); S=70B; vllm --a ${L[${S,,}]}", "vllm: a=80"},
        {"A=$(cat <<EOF\n"
         "--a 1 \\\n"
         "--b it's\n"
         "EOF\n"
         ")\n"
         "read -r -d '' B <<'X'\n"
         "--c $1\n"
         "X\n"
         "vllm $A $B",
         "vllm: a=1 b=it's c=$1"},
        {"f() { local X=$1; A=\"$A --$X $2\"; }; X=1; f a 2; f b $X; vllm $A", "vllm: a=2 b=1"},
        {"while [ $# -gt 0 ]; do case $1 in --tp) T=$2; shift 2;; *) shift;; esac; done\n"
         "vllm --a $T",
         "vllm: a=8", "1=x 2=--tp 3=8"},
        {"S=13b; if [[ $S == 7* ]]; then L=1; elif [ $S = 13b ] && true; then L=2; fi; vllm --a $L",
         "vllm: a=2"},
        {"CMD=\"vllm --layout 'Et|tL'\"; echo $CMD; eval $CMD", "vllm: layout=Et|tL"},
        {"export V=0,1,2; vllm --a $(echo $V | tr , '\\n' | wc -l)", "vllm: $V=0,1,2 a=3"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void an_unknown_spoils_only_its_own_option(void **state)
{
    static const Case cases[] = {
        {"T=$1; vllm --a $T --b $((T * 2)) --c 3 --d $HOME/x",
         "vllm: a=$1?$1 b=$1?$1 c=3 d=$HOME/x?$HOME"},
        {"G=$(nvidia-smi -L | wc -l); torchrun --nproc_per_node $G t.py --a $(date)",
         "t.py: a=$(date)?$(date) gpus?$G"},
        {"G=$(nvidia-smi -L | wc -l); torchrun --nproc_per_node $G t.py", "t.py: $G=4 nodes=1x4",
         "G=4"},
        {"A=\"--a 1\"; [ -d /x ] && A=\"$A --b\"; vllm $A --c 2", "vllm: a=1 b?the file /x c=2"},
        {"A=(--a 1); if [ -f x ]; then A+=(--b); else A+=(--c 2); fi; vllm \"${A[@]}\"",
         "vllm: a=1 b?the file x c=2?the file x"},
        {"case $1 in a) L=1; H=8;; b) L=2; H=8;; *) exit 1;; esac; vllm --l $L --h $H",
         "vllm: l=1?$1 h=8"},
        {"case $MODE in a) L=1;; *) L=2;; esac; vllm --l $L", "vllm: l=2"},
        {"if [ \"$FP8\" = 1 ]; then F=\"--fp8\"; fi; [ -z \"$T\" ] && T=2; vllm --a $F --t $T",
         "vllm: a t=2"},
        {"S=$3; if [ $S = true ]; then F=\"--sp\"; fi; vllm $F", "vllm: sp?$3"},
        {"[ -f x ] || exit 1; T=2; vllm --a $T --b $EXTRA_ARGS \"$@\"",
         "vllm: a=2 b; line 1: $EXTRA_ARGS is not known, and may hold more options"},
        {"D=<path (to data)>\n"
         "vllm serve <model> --a 2 --d $D",
         "vllm serve <model>: a=2 d=$D?$D"},
        {"source env.sh\n"
         "vllm --a $((1 / 0))",
         "vllm: a=$((1 / 0))?$((1 / 0)); line 1: env.sh is not read, so what it sets is not known"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void the_job_is_found_under_its_launchers(void **state)
{
    static const Case cases[] = {
        {"#SBATCH -N 4\n"
         "#SBATCH --gres=gpu:a100:8\n"
         "srun -l python -u -m torch.distributed.run \\\n"
         " --nnodes $SLURM_NNODES --standalone t.py --a $SLURM_NNODES",
         "t.py: a=4 nodes=4x8 gpu=a100"},
        {"#SBATCH --nodes=2 --ntasks-per-node=4\n"
         "srun python pretrain_gpt.py --a $SLURM_NTASKS",
         "pretrain_gpt.py: a=8 nodes=2x4"},
        {"mpirun -np 16 -mca a b -x V=1 nsys profile -o out python pretrain_gpt.py 2>&1 | tee log",
         "pretrain_gpt.py: $V=1 gpus=16"},
        {"accelerate launch --multi_gpu --num_processes 8 t.py --a 1", "t.py: a=1 gpus=8"},
        {"export X=1 Y=2\n"
         "docker run --rm --gpus all -e Y vllm/vllm-openai:latest --model m -tp 2",
         "vllm/vllm-openai:latest: $Y=2 model=m tp=2"},
        {"nohup env A=1 ./wrap.sh -x 1 python -m sglang.launch_server --tp 2 > log &\n"
         "curl x",
         "sglang.launch_server: $A=1 tp=2"},
        {"T=2; export U=3\n"
         "sbatch <<EOF\n"
         "#SBATCH -N2\n"
         "srun bash -c \"cd x; vllm --t $T --u \\$U\"\n"
         "EOF\n",
         "vllm: $U=3 t=2 u=3 nodes=2x0"},
        {"cat > d.json <<EOF\n"
         "{\"zero_optimization\": {\"stage\": ${Z:-2}}, \"b\": $B}\n"
         "EOF\n"
         "deepspeed --num_gpus=4 t.py --config d.json",
         "t.py: config=d.json zero_optimization.stage=2 b=$B?$B nodes=1x4"},
        {"python t.py --config-name x model.tensor_model_parallel_size=2 '+m.l=[a,b]' m.n=null",
         "t.py: config-name=x model.tensor_model_parallel_size=2 m.l=a b m.n"},
        {"$ llama-server -m a.gguf -ngl 99 -ts 3,1 -ot blk.1=CPU -c -1",
         "llama-server: m=a.gguf ngl=99 ts=3,1 ot=blk.1=CPU c=-1"},
        {"vllm serve --tensor-parallel-size 2 org/model",
         "vllm serve org/model: tensor-parallel-size=2"},
        {"NGPU=4 ./run_train.sh --training.seq_len=128",
         "./run_train.sh: $NGPU=4 training.seq_len=128 nodes=1x4"},
        {"torchrun --nproc-per-node 2 $SCRIPT --a 1", "$SCRIPT: a=1 nodes=1x2"},
        {"for T in 1 2; do vllm --tp $T; done",
         "vllm: tp=1; line 1: this starts several jobs; the first is read"},
        {"--num-layers 4 --layout 'Et*2|t*2L'\n"
         "--bf16\n",
         ": num-layers=4 layout=Et*2|t*2L bf16"},
        {"MODEL_ARGS=\"--num-layers 4 --hidden-size 8\"", ": num-layers=4 hidden-size=8"},
        {"VLLM_PP_LAYER_PARTITION=3,5\n", ": $VLLM_PP_LAYER_PARTITION=3,5"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void configs_are_flattened(void **state)
{
    static const Case cases[] = {
        {"b: &b {x: 1, y: 2}\n"
         "m:\n"
         "  y: 3\n"
         "  <<: *b\n"
         "  l: [a, b]\n"
         "  t: True\n"
         "  n:\n",
         ": b.x=1 b.y=2 m.x=1 m.y=2 m.y=3 m.l=a b m.t=true m.n"},
        {"a: 4\n"
         "m:\n"
         "  b: ${multiply:${a},${.c}}\n"
         "  c: 2\n"
         "  d: ${oc.env:D}\n"
         "  e: ${m.e}\n",
         ": a=4 m.b=8 m.c=2 m.d=${oc.env:D}?$D m.e=${m.e}?${m.e}"},
        {"a: ${oc.env:A,1}\n"
         "b: ${oc.env:B,2}\n",
         ": a=5 b=2", "A=5"},
        {"[t]\n"
         "a = 1_000 # c\n"
         "b = \"x # y\"\n"
         "c.d = [\n"
         " [1, 2],\n"
         " [3],\n"
         "]\n",
         ": t.a=1000 t.b=x # y t.c.d=1,2 3"},
        {"config.p.a = False\n"
         "config.p.b = None\n"
         "config.c = FullAC.Config()\n",
         ": p.a=false p.b c=FullAC.Config()"},
        {"{\n"
         "\t\"a\": \"auto\", \"z\": {\"stage\": 3, \"on\": true}}",
         ": a=auto?auto z.stage=3 z.on=true"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void a_manifest_holds_a_command(void **state)
{
    static const Case cases[] = {
        {"spec:\n"
         "  command: [python3, -m, vllm.server]\n"
         "  args:\n"
         "  - --model # which\n"
         "  - \"a b\"\n"
         "  - --max-model-len=8\n",
         "vllm.server: model=a b max-model-len=8"},
        {"c:\n"
         "  command: [sh, -c]\n"
         "  args: [\"vllm serve m --max-model-len 8\"]\n",
         "vllm serve m: max-model-len=8"},
        {"c:\n"
         "  command: >\n"
         "    --model m\n"
         "    --max-model-len 8\n",
         ": model=m max-model-len=8"},
        {"run: |\n"
         "  L=8\n"
         "  vllm serve m \\\n"
         "    --max-model-len ${L}\n",
         "vllm serve m: max-model-len=8"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void faults_name_their_line(void **state)
{
    static const Case cases[] = {
        {"A=1\n"
         "B=\"x\n"
         "vllm --a 1\n",
         "job: line 2: a quote is not closed"},
        {"\n"
         "if true; then\n"
         " vllm --a 1\n",
         "job: line 2: an if has no fi"},
        {"vllm --a 1\n"
         "fi\n",
         "vllm: a=1; line 2: this closes something that is not open; what follows is not read"},
        {"#!/bin/sh\n"
         "ls\n",
         "job: no command in it starts training or serving"},
        {"a: 1\n"
         "b: *c\n",
         "job: line 2: an alias has no anchor before it"},
        {"[t]\n"
         "a = 1\n"
         "b\n",
         "job: line 3: KEY = VALUE is expected"},
        {"{\"a\": 1,\n"
         "\"b\": [1",
         "job: line 2: a list is not closed"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static const char *repeated(const char *before, const char *piece, int count)
{
    Buffer text = {0};
    buffer_puts(&text, before);
    for (int i = 0; i < count; i++)
        buffer_puts(&text, piece);
    return keep(buffer_take(&text));
}

static void limits_are_stated(void **state)
{
    assert_contains(launch_read(repeated("A=x\n", "A=$A$A\n", 60), ""), "more than 128 MB");
    assert_contains(launch_read("f() { f; f; }; f", ""), "deeper than 64");
    assert_contains(launch_read("A='eval $A'; eval $A", ""), "deeper than 64");
    assert_contains(launch_read("A=A; vllm --a $((A))", ""), "deeper than 64");
    assert_contains(launch_read("while :; do while :; do while :; do :; done; done; done", ""),
                    "more than 128 MB");
    const char *const nests[][2] = {{"", "$("},   {"", "( "},       {"", "${A:-"},
                                    {"a: ", "["}, {"{", "\"a\":{"}, {"a = ", "["}};
    for (int i = 0; i < COUNT_OF(nests); i++)
        assert_contains(launch_read(repeated(nests[i][0], nests[i][1], 5000), ""),
                        "deeper than 64");
    assert_contains(launch_read(repeated("", "# comment\n", 110000), ""), "at most 1024 KiB");
    Buffer aliases = {0}, references = {0};
    buffer_puts(&aliases, "a0: &a0 [x, x]\n");
    buffer_puts(&references, "a0: x\n");
    for (int i = 1; i < 40; i++) {
        buffer_printf(&aliases, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
        buffer_printf(&references, "a%d: ${a%d}${a%d}\n", i, i - 1, i - 1);
    }
    assert_contains(launch_read(keep(buffer_take(&aliases)), ""), "more than 32 MB");
    assert_contains(launch_read(keep(buffer_take(&references)), ""), "more than 32 MB");
}

static void nothing_is_run_or_inherited(void **state)
{
    const char *path = scratch("made", NULL);
    setenv("TP", "8", 1);
    const char *script = keep(text_format("echo 1 > %s; touch %s; vllm --tp $TP", path, path));
    assert_string_equal(launch_read(script, ""), "vllm: tp=$TP?$TP");
    assert_int_not_equal(access(path, F_OK), 0);
}

static void options_know_their_line(void **state)
{
    LaunchFile file;
    assert_true(launch_parse("job", "A='\n--a-b 1'\neval \"vllm \"$A\" --c\"", NULL, &file, NULL));
    assert_int_equal(launch_find(&file, OPTION_FLAG, "a_b")->line, 2);
    assert_int_equal(launch_find(&file, OPTION_FLAG, "c")->line, 3);
    launch_free(&file);
}

static void only_jobs_are_recognised(void **state)
{
    const char *const jobs[] = {"--num-layers 4",
                                "tp: 8\n",
                                "vllm serve a/b",
                                "llama-cli -ngl 9",
                                "{\"train_batch_size\": 8}",
                                "config.training.steps = 1",
                                "SGLANG_PP_LAYER_PARTITION=1,2"};
    const char *const others[] = {"name,forward_ms\nparallel_block,1\n", "", "some words",
                                  "{\"model_type\": \"llama\", \"hidden_size\": 8}",
                                  "[node]\ngpus = 8\n"};
    for (int i = 0; i < COUNT_OF(jobs); i++)
        assert_true(launch_recognises(jobs[i]));
    for (int i = 0; i < COUNT_OF(others); i++)
        assert_false(launch_recognises(others[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_worked_out),
        cmocka_unit_test(an_unknown_spoils_only_its_own_option),
        cmocka_unit_test(the_job_is_found_under_its_launchers),
        cmocka_unit_test(configs_are_flattened),
        cmocka_unit_test(a_manifest_holds_a_command),
        cmocka_unit_test(faults_name_their_line),
        cmocka_unit_test(limits_are_stated),
        cmocka_unit_test(nothing_is_run_or_inherited),
        cmocka_unit_test(options_know_their_line),
        cmocka_unit_test(only_jobs_are_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
