/* Layer tables, as programs and spreadsheets write them. */
#include "support/support.h"

#include "read/read.h"

#define TITLES "name,forward_ms,backward_ms,output_bytes,parameter_bytes"
#define HEADER TITLES "\n"
#define ROWS "a,1.5,2.25,12500000,4096\nb,1234.5,3,1000,0\n"

static const Json *open_text(const char *text)
{
    return run_json("%s", scratch("table", text));
}

static void assert_is_the_clean_table(const char *text)
{
    const Json *json = open_text(text);
    assert_int_equal(json_count(at(json, "layers")), 2);
    assert_string_equal(at(json, "layers.0.id")->string, "a");
    assert_close(number_at(json, "layers.0.forward_ms"), 1.5);
    assert_close(number_at(json, "layers.0.backward_ms"), 2.25);
    assert_close(number_at(json, "layers.0.output_bytes"), 12.5e6);
    assert_close(number_at(json, "layers.0.saved_bytes"), 12.5e6);
    assert_close(number_at(json, "layers.0.parameter_bytes"), 4096);
    assert_close(number_at(json, "layers.1.forward_ms"), 1234.5);
    assert_close(number_at(json, "layers.1.output_bytes"), 1000);
}

static void spreadsheet_forms_read_the_same(void **state)
{
    static const char *const forms[] = {
        HEADER ROWS,
        "\xEF\xBB\xBF" TITLES "\r\na,1.5,2.25,1.25E+07,4096.0\r\nb,1234.5,3,1000,0",
        "sep=;\nName;Forward (ms);Backward ms;Output Bytes;PARAMETER_BYTES\n"
        "a;1,500;2,25;12.500.000;4.096\n;;;;\nb;1.234,5;3;1.000;0\n",
        "name\tforward_ms\tbackward_ms\toutput_bytes\tparameter_bytes\n"
        "a\t1,5\t2,25\t12\xE2\x80\xAF"
        "500\xE2\x80\xAF"
        "000\t4 096\nb\t1 234,5\t3\t1'000\t0\n",
        HEADER "\"a\", 1.500 ,2.25,\"12,500,000\",\"4,096\",\n\nb,\"1,234.5\",3,\"1,000\",0,\n",
        HEADER "a,1500 us,2.25ms,12.5 MB,4 KiB\nb,1.2345 s,3,1kB,0\n",
        "parameter_bytes,output "
        "MB,bwd_us,fwd_ms,layer\n4096,12.5,2250,1.5,a\n0,0.001,3000,1234.5,b\n",
        "name,forward,backward,output,parameters\n,ms,ms,B,B\n" ROWS,
        "My model,,,,\n" HEADER "Encoder,,,,\n" ROWS "Total,1236,5.25,12501000,4096\n",
        "INFO start, now\n```csv\n" HEADER ROWS "```\n12:00:01,123 INFO done, 2 rows\n",
        "| name | forward_ms | backward_ms | output_bytes | parameter_bytes |\n|--|--:|--|--|--|\n"
        "| a | \xEF\xBC\x91.5 | 2.25 | 12500000 | 4096 |\n| b | 1234.5 | 3 | 1000 | 0 |\n"};
    for (int i = 0; i < COUNT_OF(forms); i++)
        assert_is_the_clean_table(forms[i]);
}

static void what_is_left_out_is_reported(void **state)
{
    assert_null(strstr(warnings_of(open_text(HEADER "\n" ROWS ",,,,\n")), "skipped"));
    assert_contains(warnings_of(open_text(HEADER ROWS "Total,1236,,,\n")), "from line 4");
    assert_contains(warnings_of(open_text(TITLES ",Remarks\n" ROWS)), "the column Remarks");
    const Json *json = open_text(HEADER "a,1,2,,4\n");
    assert_true(isnan(number_at(json, "layers.0.output_bytes")));
    assert_contains(warnings_of(json), "empty in 1 row, from line 2");
    json = open_text("name;forward_ms;backward_ms;output_bytes;parameter_bytes\na;1,500;2;3;4\n");
    assert_close(number_at(json, "layers.0.forward_ms"), 1.5);
    assert_contains(warnings_of(json), "1,500 are read as decimals");
}

static void inputs_and_stages_give_graph_and_plan(void **state)
{
    const Json *json = open_text(TITLES ",inputs,stage\nInput0,50,0,7,0,,\n"
                                        "sum,1,1,1,0,my conv '=b,5\n"
                                        "my conv,1,1,10,0,Input0,1\n"
                                        "'=b,1,1,100,0,my conv,1\n"
                                        "View,1,1,1,0,sum,5\n");
    const char *ids[] = {"my conv", "=b", "sum", "View"};
    assert_int_equal(json_count(at(json, "layers")), COUNT_OF(ids));
    for (int i = 0; i < COUNT_OF(ids); i++) {
        assert_string_equal(at(json, "layers.%d.id", i)->string, ids[i]);
        assert_close(number_at(json, "layers.%d.stage", i), i >= 2);
    }
    assert_close(number_at(json, "stages.0.send_bytes"), 110);
    assert_close(number_at(json, "layers.3.saved_bytes"), 0);
    json = open_text(TITLES ",stage\na,1,1,1,1,0\ntotal_norm,1,1,1,1,0\n");
    assert_int_equal(json_count(at(json, "layers")), 2);
}

static void only_module_paths_are_paths(void **state)
{
    Settings settings = settings_default();
    Document document;
    assert_true(read_document_text("t", HEADER "blocks.0.mlp,1,1,1,1\nConv 3x3,1,1,1,1\n",
                                   &settings, &document, NULL));
    assert_string_equal(document.model->layers[0].path, "blocks.0.mlp");
    assert_null(document.model->layers[1].path);
    document_free(&document);
    settings_free(&settings);
}

static void bad_tables_name_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"name,forward_ms,backward_ms,output_bytes\na,1,2,3\n", "no column parameter_bytes"},
        {TITLES ",forward_ms\na,1,2,3,4,5\n", "bad:1: the column forward_ms is there twice"},
        {HEADER, "no layers"},
        {HEADER "a,-1,2,3,4\n", "bad:2: forward_ms of a: '-1' is negative"},
        {HEADER "a,1,nan,3,4\n", "backward_ms of a: 'nan' is not a finite number"},
        {HEADER "a,,2,3,4\n", "forward_ms of a: the cell is empty"},
        {HEADER "a,x,y,z,w\n", "'x' is not a number"},
        {HEADER "a,1,2,3 ms,4\n", "is not a size"},
        {HEADER "a,1.2.3,2,3,4\n", "'1.2.3' is not a number"},
        {HEADER "a,\"1,500\",2,3,4\n", "'1,500' is ambiguous"},
        {HEADER "a,1,5,2,3,4\n", "6 cells and the header 5"},
        {HEADER ",1,2,3,4\n", "the name is empty"},
        {HEADER ROWS "c,1,2", "bad:4: the file is truncated"},
        {HEADER "\"a,1,2,3,4\n" ROWS, "bad:2: a quote is never closed"},
        {HEADER ROWS ROWS, "bad:4: 'a' is repeated from line 2"},
        {"name,forward,backward,output,parameter\na,1,2,3,4\n", "needs a unit"},
        {TITLES ",inputs\na,1,2,3,4,c\n", "bad:2: the inputs of a name the unknown layer 'c'"},
        {TITLES ",inputs\na,1,2,3,4,b\nb,1,2,3,4,a\n", "cycle"},
        {TITLES ",stage\na,1,2,3,4,1\nb,1,2,3,4,0\n", "bad:3: b has stage 0"},
        {TITLES ",stage\na,1,2,3,4,1\nb,1,2,3,4,\n", "b has no stage"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", scratch("bad", cases[i][0])), 1, cases[i][1]);
}

static void measured_tables_open(void **state)
{
    const Json *json = run_json("%s", shared("measured/models/opt-350-gh200-tp4-b1.csv"));
    assert_close(number_at(json, "layers.1.forward_ms"), 1.5);
    assert_close(number_at(json, "layers.1.saved_bytes"), 109592576);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spreadsheet_forms_read_the_same),
        cmocka_unit_test(what_is_left_out_is_reported),
        cmocka_unit_test(inputs_and_stages_give_graph_and_plan),
        cmocka_unit_test(only_module_paths_are_paths),
        cmocka_unit_test(bad_tables_name_place_and_cause),
        cmocka_unit_test(measured_tables_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
