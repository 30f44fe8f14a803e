/* Changing a job where it is set. */
#include "support/support.h"

#include "launch/diff.h"
#include "launch/edit.h"
#include "launch/launch.h"

#include <stdio.h>
#include <sys/stat.h>

/* Edits are parted by ';': "a=1", "a" (bare), "~a" (removed), "$A=1", "@a=x y" (a list) and
 * "nodes=2". What is left to do by hand follows the text, each after a '!'. */
static const char *edited(const char *text, const char *orders)
{
    Strings parts = strings_split(orders, ";"), by_hand = {0};
    LaunchEdit edits[8];
    for (int i = 0; i < parts.count; i++) {
        char *order = parts.items[i], *sign = strchr(order, '=');
        size_t marks = strspn(order, "~$@");
        edits[i] = (LaunchEdit){.action = *order == '~'                  ? EDIT_REMOVE
                                          : text_starts(order, "nodes=") ? EDIT_NODES
                                                                         : EDIT_SET,
                                .kind = memchr(order, '$', marks) ? OPTION_VARIABLE : OPTION_FLAG,
                                .name = order + marks,
                                .value = sign ? sign + 1 : NULL,
                                .list = *order == '@'};
        if (sign)
            *sign = '\0';
    }
    Buffer out = {0};
    assert_true(launch_edit("job", text, NULL, edits, parts.count, &out, &by_hand, NULL));
    for (int i = 0; i < by_hand.count; i++)
        buffer_printf(&out, "!%s", by_hand.items[i]);
    strings_free(&parts);
    strings_free(&by_hand);
    return keep(buffer_take(&out));
}

typedef struct {
    const char *before, *orders, *after;
} Case;

static void check_cases(const Case *cases, int count)
{
    int wrong = 0;
    for (int i = 0; i < count; i++) {
        const char *after = edited(cases[i].before, cases[i].orders);
        if (!text_equal(after, cases[i].after) && ++wrong)
            print_error("%s\nbecame\n%s\nand not\n%s\n", cases[i].before, after, cases[i].after);
    }
    assert_int_equal(wrong, 0);
}

static void a_value_changes_where_it_is_set(void **state)
{
    static const Case cases[] = {
        {"T=4 # note\n"
         "vllm --tp $T",
         "tp=2",
         "T=2 # note\n"
         "vllm --tp $T"},
        {"T=${T:-\"4\"}\n"
         "vllm --tp=$T --wandb-name t$T",
         "tp=16",
         "T=${T:-\"16\"}\n"
         "vllm --tp=$T --wandb-name t$T"},
        {"T=4\n"
         "vllm --tp \"$T\" --load c/$T",
         "tp=2",
         "T=4\n"
         "vllm --tp \"2\" --load c/$T"},
        {"S=4\n"
         "vllm --a $S --b $S",
         "a=8;b=8",
         "S=8\n"
         "vllm --a $S --b $S"},
        {"S=4\n"
         "A=\"--a $((S * 2)) --b ${S}\"\n"
         "vllm $A",
         "a=3",
         "S=4\n"
         "A=\"--a 3 --b ${S}\"\n"
         "vllm $A"},
        {"vllm --a $1 --b 0.90", "a=2;b=0.9", "vllm --a 2 --b 0.90"},
        {"vllm --a 1 --a 2", "a=3", "vllm --a 1 --a 3"},
        {"vllm --l 'a|b' --m x", "l=c|d;m=e|f", "vllm --l 'c|d' --m 'e|f'"},
        {"#SBATCH -N 2\n"
         "#SBATCH -n 16\n"
         "N=2\n"
         "torchrun --nnodes $N --nproc-per-node 8 t.py",
         "nodes=4",
         "#SBATCH -N 4\n"
         "#SBATCH -n 16\n"
         "N=4\n"
         "torchrun --nnodes $N --nproc-per-node 8 t.py!line 2: change tasks from 16 to 32"},
        {"F=tp\n"
         "vllm --$F $((1 + 1))",
         "tp=4",
         "F=tp\n"
         "vllm --$F $((1 + 1))!line 2: change tp from 2 to 4"},
        {"Z=1\n"
         "cat > d.json <<E\n"
         "{\n"
         "  \"z\": {\"stage\": $Z}\n"
         "}\n"
         "E\n"
         "deepspeed t.py --c d.json",
         "z.stage=2;z.on=true",
         "Z=2\n"
         "cat > d.json <<E\n"
         "{\n"
         "  \"z\": {\"on\": true, \"stage\": $Z}\n"
         "}\n"
         "E\n"
         "deepspeed t.py --c d.json"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void options_come_and_go_in_the_style_of_the_script(void **state)
{
    static const Case cases[] = {
        {"A=(\n"
         "  --pipe-size 2 # pp\n"
         "  --lr 1\n"
         ")\n"
         "vllm \"${A[@]}\"",
         "pipe-layout=a|b",
         "A=(\n"
         "  --pipe-size 2 # pp\n"
         "  --pipe-layout 'a|b'\n"
         "  --lr 1\n"
         ")\n"
         "vllm \"${A[@]}\""},
        {"vllm \\\n"
         "  --a=1 \\\n"
         "  --b=2\n"
         "ls",
         "c=3;~a",
         "vllm \\\n"
         "  --b=2 \\\n"
         "  --c=3\n"
         "ls"},
        {"vllm \\\n"
         "  --a 1 \\\n"
         "  --b 2\n"
         "ls",
         "~b",
         "vllm \\\n"
         "  --a 1\n"
         "ls"},
        {"A=(\"--a\" \"1\" \"--b\" \"--c=2\")\n"
         "vllm \"${A[@]}\"",
         "~a;~c",
         "A=(\"--b\")\n"
         "vllm \"${A[@]}\""},
        {"A=\"--l a|b --c 1\"\n"
         "vllm $A",
         "~l",
         "A=\"--c 1\"\n"
         "vllm $A"},
        {"[ -f x ] && S=--sp\n"
         "vllm --a 1 $S",
         "sp",
         "[ -f x ] && S=--sp\n"
         "vllm --a 1 $S --sp"},
        {"S=\"--sp\"\n"
         "vllm $S --sp --a 1",
         "~sp",
         "S=\"\"\n"
         "vllm $S --a 1"},
        {"vllm --a --b 1 --c=x", "a=1;b;@c=y z", "vllm --a 1 --b --c y z"},
        {"llama-server -m a", "-ngl=9", "llama-server -m a -ngl 9"},
        {"python t.py model.num_layers=2", "@model.l=a b",
         "python t.py model.num_layers=2 model.l='[a,b]'"},
        {"vllm serve m", "$P=1,2;tp=2", "P=1,2 vllm serve m --tp 2"},
        {"ls\n"
         "export P=1\n"
         "srun \\\n"
         " vllm serve m",
         "~$P;$Q=2",
         "ls\n"
         "export Q=2\n"
         "srun \\\n"
         " vllm serve m"},
        {"ls\n"
         "docker run --rm i vllm serve m",
         "$P=1",
         "ls\n"
         "docker run -e P=1 --rm i vllm serve m"},
        {"VLLM_PP_LAYER_PARTITION=1,2\n", "$VLLM_PP_LAYER_PARTITION=2,1",
         "VLLM_PP_LAYER_PARTITION=2,1\n"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void configs_keep_their_form(void **state)
{
    static const Case cases[] = {
        {"# \u00e9\n"
         "m:\n"
         "    a: 1 # one\n"
         "    b:\n"
         "    c:\n"
         "    - x\n"
         "z: 0\n",
         "m.a=2;m.b=t|t;@m.c=y z;m.d.e=true",
         "# \u00e9\n"
         "m:\n"
         "    a: 2 # one\n"
         "    b: \"t|t\"\n"
         "    c: [y, z]\n"
         "    d:\n"
         "        e: true\n"
         "z: 0\n"},
        {"b: &b\n"
         "  a: 1\n"
         "m:\n"
         "  <<: *b\n"
         "  c: 2\n",
         "m.a=3",
         "b: &b\n"
         "  a: 1\n"
         "m:\n"
         "  <<: *b\n"
         "  c: 2\n"
         "  a: 3\n"},
        {"m:\n"
         "  a: 1\n"
         "n: {a: 1, b: 2}\n",
         "~m.a;~n.a;n.c=3",
         "m:\n"
         "  {}\n"
         "n: {b: 2, c: 3}\n"},
        {"[t]\n"
         "a = \"2\" # c\n"
         "b = 1\n"
         "\n"
         "[u]\n",
         "t.a=3;~t.b;t.c=x;u.a=1;v.a=false",
         "[t]\n"
         "a = \"3\" # c\n"
         "c = \"x\"\n"
         "\n"
         "[u]\n"
         "a = 1\n"
         "\n"
         "[v]\n"
         "a = false\n"},
        {"args:\n"
         "- --max-model-len\n"
         "- \"8\"\n",
         "max-model-len=16;tp=2",
         "args:\n"
         "- --max-model-len\n"
         "- \"16\"\n"
         "!line 2: add tp 2"},
        {"run: |\n"
         "  vllm \\\n"
         "    --max-model-len 8\n"
         "b: 1\n",
         "tp=2;$P=1",
         "run: |\n"
         "  export P=1\n"
         "  vllm \\\n"
         "    --max-model-len 8 \\\n"
         "    --tp 2\n"
         "b: 1\n"},
        {"config.p.a = True\n", "p.a=false;@p.fqns=a b;q.r",
         "config.p.a = False\n"
         "config.p.fqns = [[\"a\"], [\"b\"]]\n"
         "config.q.r = None\n"},
        {"{\n"
         "  \"a\": \"auto\",\n"
         "  \"z\": {},\n"
         "  \"b\": 1\n"
         "}\n",
         "a=8;~b;z.stage=2;o.p=cpu",
         "{\n"
         "  \"a\": 8,\n"
         "  \"z\": {\"stage\": 2},\n"
         "  \"o\": {\"p\": \"cpu\"}\n"
         "}\n"},
    };
    check_cases(cases, COUNT_OF(cases));
}

/* These scripts are the test's own, and their program only prints its arguments. */
static void bash_passes_what_was_asked(void **state)
{
    static const char *const styles[] = {
        "vllm --a 1 \\\n  --b x",
        "A=\"--a 1 \\\n  --b x\"\nvllm $A",
        "A=(--a 1 --b x)\nvllm \"${A[@]}\"",
        "B=x\nA=\"--a 1 --b $B\"\neval vllm $A",
        "A=(\n--a 1\n--b x\n)\nbash -c \"vllm ${A[*]}\"",
        "bash -c 'vllm --a 1 --b x'",
        "C=\"vllm --a 1 --b x\"\nbash <<EOF\nbash -c \"$C\"\nEOF",
    };
    const char *mock = scratch("vllm", "#!/bin/sh\nprintf '<%s>' \"$@\"\n");
    assert_int_equal(chmod(mock, 0700), 0);
    for (int i = 0; i < COUNT_OF(styles); i++) {
        const char *script =
            scratch("job.sh", edited(styles[i], "b=Et*3|(t|)*2L;b-c=[0]+[1]*3;~a"));
        int folder = strlen(mock) - strlen("/vllm");
        FILE *pipe = popen(
            keep(text_format("cd '%.*s' && PATH=.:$PATH bash '%s'", folder, mock, script)), "r");
        char out[200] = "";
        assert_non_null(fgets(out, sizeof out, pipe));
        assert_int_equal(pclose(pipe), 0);
        assert_string_equal(out, "<--b><Et*3|(t|)*2L><--b-c><[0]+[1]*3>");
    }
}

static const char *diff_of(const char *before, const char *after)
{
    Buffer out = {0};
    launch_diff(before, after, &out);
    const char *text = keep(text_copy(buffer_text(&out)));
    buffer_free(&out);
    return text;
}

static void a_diff_shows_each_change_in_context(void **state)
{
    assert_string_equal(diff_of("a\n", "a\n"), "");
    assert_string_equal(diff_of("a\nb\nc\nd\n", "d\nb\nc\nd\n"),
                        "@@ -1,4 +1,4 @@\n-a\n+d\n b\n c\n d\n");
    assert_string_equal(diff_of("", "a"), "@@ -0,0 +1,1 @@\n+a\n\\ No newline at end of file\n");
    assert_string_equal(
        diff_of("a\n1\n2\n3\n4\n5\n6\n7\nb\n", "A\nB\n1\n2\n3\n4\n5\n6\n7\n"),
        "@@ -1,4 +1,5 @@\n-a\n+A\n+B\n 1\n 2\n 3\n@@ -6,4 +7,3 @@\n 5\n 6\n 7\n-b\n");
}

static void a_new_flag_goes_under_no_condition(void **state)
{
    static const Case cases[] = {
        {"if [ -z \"$1\" ]; then D='--data-mock'; else D=\"--data-path $1\"; fi\n"
         "python pretrain_gpt.py $D --num-layers 2\n",
         "data-sharding=all",
         "if [ -z \"$1\" ]; then D='--data-mock'; else D=\"--data-path $1\"; fi\n"
         "python pretrain_gpt.py $D --num-layers 2 --data-sharding all\n"}};
    check_cases(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_changes_where_it_is_set),
        cmocka_unit_test(options_come_and_go_in_the_style_of_the_script),
        cmocka_unit_test(configs_keep_their_form),
        cmocka_unit_test(bash_passes_what_was_asked),
        cmocka_unit_test(a_diff_shows_each_change_in_context),
        cmocka_unit_test(a_new_flag_goes_under_no_condition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
