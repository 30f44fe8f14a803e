/* Every setting, by group. This is the one place that declares one: its includers
 * define SETTING(ID, field, TYPE, name, group, ...) to make SET_ID, the field of Settings and the
 * record in setting_table, whose members the rest are. settings.h says what each means. */
/* clang-format off */

SETTING(GPU, gpu, TEXT, "gpu", "Hardware", .argument = "NAME[,...]",
    .help = "kind of GPU, from the catalog; or one for each rank",
    .usual = "the profile's, else A100-80", .each = EACH_RANK, .lasts = true, .common = true)
SETTING(GPUS, gpus, COUNT, "gpus", "Hardware", .argument = "N",
    .help = "most GPUs that a plan may use", .usual = "what the plan needs, else 4",
    .least = 1, .most = MAX_GPUS, .lasts = true, .swept = true, .common = true)
SETTING(GPUS_PER_NODE, gpus_per_node, COUNT, "gpus-per-node", "Hardware", .argument = "N",
    .help = "GPUs in each node", .usual = "the GPU's usual node: 8, or 4 for GB200 and GB300",
    .least = 1, .most = MAX_GPUS, .lasts = true)
SETTING(NVLINK_DOMAIN, nvlink_domain, COUNT, "nvlink-domain", "Hardware", .argument = "N",
    .help = "GPUs that the fast links join, if more than a node", .usual = "the GPU's",
    .least = 1, .most = MAX_GPUS, .needs = HAS_NODES, .lasts = true)
SETTING(HARDWARE, hardware, FILE, "hardware", "Hardware", .argument = "NAME|FILE",
    .help = "a cluster; what nvidia-smi printed; or local, to ask it", .lasts = true,
    .rivals = RIVALS(SET_GPU, SET_GPUS, SET_GPUS_PER_NODE, SET_BANDWIDTH, SET_INTRA_BANDWIDTH,
                     SET_INTER_BANDWIDTH))
SETTING(HARDWARE_TEXT, hardware_text, TEXT, "hardware-text", NULL,
    .help = "the cluster's file as it was read", .lasts = true)
SETTING(BANDWIDTH, bandwidth, RATE, "bandwidth", "Hardware", .argument = "RATE",
    .help = "a flat network: exactly this between any two GPUs", .lasts = true, .swept = true,
    .steps = "1Gb/s 10Gb/s 25Gb/s 50Gb/s 100Gb/s 200Gb/s 400Gb/s 100GB/s 300GB/s", .common = true)
SETTING(INTRA_BANDWIDTH, intra_bandwidth, RATE, "intra-bandwidth", "Hardware", .argument = "RATE",
    .help = "nominal rate per GPU inside a node", .usual = "the GPU's usual node",
    .needs = HAS_NODES, .lasts = true, .rivals = RIVALS(SET_BANDWIDTH))
SETTING(INTER_BANDWIDTH, inter_bandwidth, RATE, "inter-bandwidth", "Hardware", .argument = "RATE",
    .help = "nominal rate per node between nodes", .usual = "the GPU's usual node",
    .needs = HAS_NODES, .lasts = true, .rivals = RIVALS(SET_BANDWIDTH))
SETTING(CUT_BANDWIDTH, cut_bandwidth, TEXT, "cut-bandwidth", "Hardware", .argument = "CUT=RATE,...",
    .help = "exactly this link at that cut", .each = EACH_CUT)
SETTING(MEMORY, memory_bytes, SIZE, "memory", "Hardware", .argument = "SIZE[,...]",
    .help = "capacity of each GPU; or one for each rank", .usual = "the GPU's", .least = 1,
    .each = EACH_RANK, .lasts = true, .common = true)
SETTING(FREE_MEMORY, free_memory, SWITCH, "free-memory", "Hardware",
    .help = "leave out the memory that nvidia-smi shows in use", OFF_OR_ON, .lasts = true)
SETTING(RESERVE, reserve_bytes, SIZE, "reserve", "Hardware", .argument = "SIZE",
    .help = "what each GPU holds beside tensors", .lasts = true,
    .usual = "the engine's for a config, else 1GB", .steps = "0 500MB 1GB 2GB 3GB 4GB 6GB 8GB")
SETTING(PRICE, price, NUMBER, "price", "Hardware", .argument = "X",
    .help = "of one GPU for an hour", .most = 1e9, .lasts = true,
    .steps = "0.5 1 1.5 2 2.5 3 4 5 6 8 10 12")

SETTING(SPLIT, split, COUNTS, "split", "Plan", .argument = "N,N,...",
    .help = "layers in each stage, in listed order", .usual = "the file's plan, else equal counts",
    .most = MAX_LAYERS, .effect = EFFECT_ONCE, .rivals = RIVALS(SET_STAGES))
SETTING(REPLICAS, replicas, COUNTS, "replicas", "Plan", .argument = "N[,N...]",
    .help = "replicas of each stage, or of all", .usual = "1", .most = MAX_GPUS,
    .effect = EFFECT_SHAPE, .rivals = RIVALS(SET_STRAIGHT), .common = true)
SETTING(STAGES, stages, COUNT, "stages", "Plan", .argument = "N",
    .help = "exactly this many ranks", .least = 1, .most = MAX_GPUS, .effect = EFFECT_SHAPE,
    .common = true)
SETTING(STRAIGHT, straight, SWITCH, "straight", "Plan", .help = "no replication", OFF_OR_ON,
    .effect = EFFECT_SHAPE, .rivals = RIVALS(SET_REPLICAS))
SETTING(TARGET, target, CHOICE, "target", "Plan", .argument = "FRAMEWORK",
    .help = "keep to plans that a framework can express", .fixed_default = "none",
    .choices = CHOICES(TARGETS), .common = true)
SETTING(LAYOUT, layout, TEXT, "layout", "Plan", .argument = "TEXT",
    .help = "start from a Megatron layout or a vLLM list", .effect = EFFECT_ONCE,
    .rivals = RIVALS(SET_STAGES))
SETTING(ASSIGN, assign, TEXT, "assign", "Plan", .argument = "LAYER=STAGE,...",
    .help = "move layers to a stage, with what must go with them", .effect = EFFECT_ONCE)
SETTING(ORDER, order, TEXT, "order", "Plan", .argument = "LAYER,...",
    .help = "list the layers in this order", .usual = "the file's", .effect = EFFECT_ONCE)

SETTING(SCHEDULE, schedule, CHOICE, "schedule", "Training", .argument = "NAME",
    .help = "pipeline schedule",
    .usual = "pipedream for its formats, serve for a server, else 1f1b",
    .choices = CHOICES(SCHEDULES), .common = true)
SETTING(CHUNKS, chunks, COUNT, "chunks", "Training", .argument = "V",
    .help = "stages on each rank", .usual = "1, or 2 where the schedule needs it",
    .least = 1, .most = 1024)
SETTING(MICROBATCHES, microbatches, COUNT, "microbatches", "Training", .argument = "M",
    .help = "micro-batches per replica in a step", .usual = "4 times the ranks",
    .least = 1, .most = 1 << 24, .needs = HAS_BATCHES, .swept = true,
    .rivals = RIVALS(SET_GLOBAL_BATCH), .common = true)
SETTING(MICROBATCH_SIZE, microbatch_size, COUNT, "microbatch-size", "Training", .argument = "B",
    .help = "samples in a micro-batch", .usual = "the profile's, else 1",
    .least = 1, .most = 1 << 24, .swept = true, .searched_to = 32,
    .remedy = "a smaller micro-batch", .leaner = -1, .common = true)
SETTING(GLOBAL_BATCH, global_batch, COUNT, "global-batch", "Training", .argument = "G",
    .help = "samples in a step: M * B * replicas", .least = 1, .most = 1 << 30,
    .needs = HAS_BATCHES, .rivals = RIVALS(SET_MICROBATCHES), .common = true)
SETTING(OVERLAP, overlap, CHOICE, "overlap", "Training",
    .help = "transfers run beside computation", .usual = "on for pipedream and 2bw",
    .choices = WORDS("off", "on"))
SETTING(COMPRESSION, compression, NUMBER, "compression", "Training", .argument = "X",
    .help = "divides the activations sent; may be inf", .fixed_default = "1",
    .least = 0.001, .most = INFINITY, .of_job = true)
SETTING(OPTIMIZER, optimizer, CHOICE, "optimizer", "Training",
    .help = "decides the optimizer's state", .usual = "adam for a config, else momentum",
    .choices = CHOICES(OPTIMIZERS), .needs = TRAINS, .of_job = true)
SETTING(PRECISION, precision, CHOICE, "precision", "Training",
    .help = "of weights and activations", .usual = "bf16 for a config, a capture's own, else fp32",
    .choices = CHOICES(PRECISIONS), .of_job = true)
SETTING(GRAD_PRECISION, grad_precision, CHOICE, "grad-precision", "Training",
    .help = "of the gradients that are summed", .usual = "fp16 for fp16, else fp32",
    .choices = CHOICES(PRECISIONS), .needs = TRAINS, .of_job = true, .tag = "grad=")
SETTING(OPTIMIZER_PRECISION, optimizer_precision, CHOICE, "optimizer-precision", "Training",
    .help = "of the optimizer's moments", .fixed_default = "fp32",
    .choices = CHOICES(PRECISIONS), .needs = TRAINS, .of_job = true, .tag = "moments=")
SETTING(RECOMPUTE, recompute, CHOICE, "recompute", "Training", .argument = "MODE[,...]",
    .help = "activations recomputed in backward, by all stages or by each", .fixed_default = "none",
    .choices = CHOICES(RECOMPUTATIONS), .each = EACH_STAGE, .needs = TRAINS, .of_job = true,
    .tag = "recompute=", .searched_to = RECOMPUTE_FULL, .remedy = "recomputation", .leaner = 1,
    .common = true)
SETTING(RECOMPUTE_LAYERS, recompute_layers, COUNT, "recompute-layers", "Training",
    .argument = "N[,...]", .help = "under full, only the first N blocks of a stage",
    .usual = "all", .most = MAX_LAYERS, .each = EACH_STAGE, .needs = TRAINS | RECOMPUTES_FULLY,
    .of_job = true, .tag = "first=")
SETTING(OFFLOAD_LAYERS, offload_layers, COUNT, "offload-layers", "Training", .argument = "N",
    .help = "the first N blocks keep their activations on the host", .fixed_default = "0",
    .most = MAX_LAYERS, .needs = TRAINS, .of_job = true, .tag = "offload=")
SETTING(ZERO, zero, COUNT, "zero", "Training", .argument = "0..3",
    .help = "shard the optimizer's state (1), gradients (2), weights (3: FSDP)",
    .fixed_default = "0", .most = 3, .is_mode = true, .needs = TRAINS, .of_job = true,
    .tag = "zero=", .searched_to = 3, .remedy = "sharding over the replicas", .leaner = 1, .common = true)
SETTING(SHARD_GROUP, shard_group, COUNT, "shard-group", "Training", .argument = "N",
    .help = "shard over only N copies, and replicate that (HSDP)", .usual = "all",
    .least = 1, .most = MAX_GPUS, .needs = TRAINS | SHARDS_STATE, .of_job = true, .tag = "shard=")
SETTING(GRAD_OVERLAP, grad_overlap, CHOICE, "grad-overlap", "Training",
    .help = "gradient sync and weight gathers run beside compute",
    .usual = "on with comm-overlap or zero 2 and 3, else the engine's",
    .choices = WORDS("off", "on"), .needs = TRAINS | SYNCS_AT_END, .of_job = true)
SETTING(TOKENS, tokens, NUMBER, "tokens", "Training", .argument = "N",
    .help = "to train on, as in 15T: gives the days and the cost", .most = 1e21,
    .needs = COUNTS_TOKENS, .takes_prefix = true, .steps = "1e9 1e10 1e11 3e11 1e12 2e12 1e13 1.5e13")
SETTING(FREEZE, freeze, TEXT, "freeze", "Training", .argument = "LAYER,...",
    .help = "layers or parts that are not trained", .needs = TRAINS, .of_job = true,
    .tag = "frozen")
SETTING(SCALE, scale, TEXT, "scale", "Training", .argument = "LAYER=X,...",
    .help = "layers or parts that take X times their time", .tag = "scaled")

SETTING(ENGINE, engine, CHOICE, "engine", "Transformers", .argument = "NAME",
    .help = "whose kernels, buffers and overheads",
    .usual = "the target's, else megatron, or vllm to serve",
    .choices = CHOICES(ENGINES), .needs = CAN_SHARD, .tag = "=")
SETTING(TP, tp, COUNT, "tp", "Transformers", .argument = "N",
    .help = "tensor-parallel GPUs in each replica", .fixed_default = "1", .least = 1, .most = 4096,
    .needs = CAN_SHARD, .is_degree = true, .of_job = true, .searched_to = 64,
    .remedy = "tensor parallelism", .leaner = 1, .common = true)
SETTING(CP, cp, COUNT, "cp", "Transformers", .argument = "N",
    .help = "context-parallel GPUs, which divide each sequence", .fixed_default = "1",
    .least = 1, .most = 4096, .needs = CAN_SHARD, .is_degree = true, .of_job = true,
    .searched_to = 64, .remedy = "context parallelism", .leaner = 1)
SETTING(EP, ep, COUNT, "ep", "Transformers", .argument = "N",
    .help = "groups of GPUs that share out the experts", .fixed_default = "1", .least = 1, .most = 4096,
    .needs = HAS_EXPERTS, .is_degree = true, .of_job = true, .searched_to = 4096, .common = true)
SETTING(ETP, etp, COUNT, "etp", "Transformers", .argument = "N",
    .help = "GPUs that divide each expert", .usual = "tp", .least = 1, .most = 4096,
    .needs = HAS_EXPERTS, .of_job = true, .tag = "etp=")
SETTING(SEQ_LEN, seq_len, COUNT, "seq-len", "Transformers", .argument = "N",
    .help = "tokens in a sample", .fixed_default = "2048", .least = 1, .most = 1 << 24,
    .needs = COUNTS_TOKENS, .of_job = true, .common = true)
SETTING(TOWERS, towers, CHOICE, "towers", "Transformers",
    .help = "vision and audio encoders: in the first layer, as layers, or left out",
    .fixed_default = "first", .choices = CHOICES(TOWERS), .effect = EFFECT_READ,
    .needs = HAS_TOWERS)
SETTING(IMAGE_TOKENS, image_tokens, COUNT, "image-tokens", "Transformers", .argument = "N",
    .help = "of a sample's tokens, those that come from the towers", .usual = "one image's",
    .most = 1 << 24, .needs = HAS_TOWERS, .tag = "image=")
SETTING(ATTENTION, attention, CHOICE, "attention", "Transformers", .help = "attention kernel",
    .fixed_default = "flash", .choices = CHOICES(ATTENTIONS), .needs = HAS_ATTENTION,
    .of_job = true)
SETTING(SEQUENCE_PARALLEL, sequence_parallel, CHOICE, "sequence-parallel", "Transformers",
    .help = "shard the norms' activations over tp", .fixed_default = "on",
    .choices = WORDS("off", "on"), .needs = CAN_SHARD | HAS_TP, .of_job = true)
SETTING(MATMUL, matmul, CHOICE, "matmul", "Transformers", .argument = "TYPE",
    .help = "operands of the blocks' products", .usual = "the precision",
    .choices = CHOICES(OPERAND_DTYPES), .needs = CAN_SHARD, .of_job = true, .tag = "=")
SETTING(WEIGHTS, weights, CHOICE, "weights", "Transformers", .argument = "TYPE",
    .help = "how weights that are not trained are stored", .fixed_default = "file",
    .choices = CHOICES(WEIGHT_FORMATS), .needs = CAN_SHARD | HOLDS_UNTRAINED, .of_job = true,
    .of_checkpoint = true, .tag = "=", .common = true)
SETTING(COMM_OVERLAP, comm_overlap, CHOICE, "comm-overlap", "Transformers",
    .help = "tp and ep collectives run beside compute", .usual = "on for nanotron, else off",
    .choices = WORDS("off", "on"),
    .needs = CAN_SHARD | TRAINS, .of_job = true, .tag = "overlap")
SETTING(CUDA_GRAPHS, cuda_graphs, CHOICE, "cuda-graphs", "Transformers",
    .help = "replay kernels, and spare the host", OFF_OR_ON, .needs = CAN_SHARD | TRAINS,
    .of_job = true, .tag = "graphs")
SETTING(COMPILE, compile, CHOICE, "compile", "Transformers", .help = "fuse pointwise work",
    OFF_OR_ON, .needs = CAN_SHARD | TRAINS, .of_job = true, .tag = "compiled")
SETTING(LOSS_CHUNKS, loss_chunks, COUNT, "loss-chunks", "Transformers", .argument = "N",
    .help = "make logits and loss in N pieces", .usual = "the engine's", .least = 1, .most = 4096,
    .needs = CAN_SHARD | TRAINS, .of_job = true, .tag = "loss-chunks=")
SETTING(MTP, mtp, COUNT, "mtp", "Transformers", .argument = "N",
    .help = "multi-token prediction blocks in the head", .fixed_default = "0", .most = 16,
    .needs = CAN_SHARD | TRAINS, .of_job = true, .tag = "mtp=")
SETTING(LORA_RANK, lora_rank, COUNT, "lora-rank", "Transformers", .argument = "N",
    .help = "train only adapters of this rank", .fixed_default = "0", .most = 1 << 16,
    .needs = CAN_SHARD | TRAINS, .of_job = true, .tag = "lora=")
SETTING(LORA_TARGETS, lora_targets, CHOICE, "lora-targets", "Transformers",
    .help = "the products that have adapters", .fixed_default = "qkv",
    .choices = CHOICES(LORA_TARGETS), .needs = CAN_SHARD | TRAINS | HAS_ADAPTERS, .of_job = true)

SETTING(OUTPUT_LEN, output_len, COUNT, "output-len", "Serving", .argument = "N",
    .help = "tokens in an answer; seq-len is the prompt", .usual = "prefill only",
    .least = 1, .most = 1 << 24, .needs = COUNTS_TOKENS | SERVES, .of_job = true, .common = true)
SETTING(CONCURRENCY, concurrency, COUNT, "concurrency", "Serving", .argument = "N",
    .help = "requests at once, over all replicas",
    .usual = "the most within max-tpot, else one for each replica",
    .least = 1, .most = 1 << 24, .needs = COUNTS_TOKENS | SERVES | DECODES, .swept = true,
    .common = true)
SETTING(MAX_TPOT, max_tpot_ms, NUMBER, "max-tpot", "Serving", .argument = "MS",
    .help = "the longest time per output token that will do", .least = 0.001, .most = 1e6,
    .needs = COUNTS_TOKENS | SERVES | DECODES, .steps = "5 10 15 20 25 30 40 50 75 100 200")
SETTING(KV_PRECISION, kv_precision, CHOICE, "kv-precision", "Serving", .argument = "TYPE",
    .help = "of the cached keys and values", .usual = "the precision",
    .choices = CHOICES(CACHE_DTYPES), .needs = CAN_SHARD | SERVES, .of_job = true, .tag = "kv=")
SETTING(MEMORY_FRACTION, memory_fraction, NUMBER, "memory-fraction", "Serving", .argument = "F",
    .help = "of memory that the engine takes, in its own sense", .usual = "the engine's",
    .least = 0.01, .most = 1, .needs = CAN_SHARD | SERVES, .of_job = true,
    .steps = "0.5 0.6 0.7 0.8 0.85 0.9 0.92 0.95 0.98 1")
SETTING(PREFILL_CHUNK, prefill_chunk, COUNT, "prefill-chunk", "Serving", .argument = "N",
    .help = "most tokens in one step", .usual = "the engine's", .least = 1, .most = 1 << 24,
    .needs = CAN_SHARD | SERVES, .of_job = true, .tag = "chunk=")
SETTING(MAX_REQUESTS, max_requests, COUNT, "max-requests", "Serving", .argument = "N",
    .help = "most requests that a replica runs at once", .usual = "the engine's",
    .least = 1, .most = 1 << 24, .needs = CAN_SHARD | SERVES, .of_job = true, .tag = "requests=")
SETTING(CPU_LAYERS, cpu_layers, COUNT, "cpu-layers", "Serving", .argument = "N",
    .help = "the first N blocks run on the CPU", .fixed_default = "0", .most = MAX_LAYERS,
    .needs = CAN_SHARD | SERVES | USES_HOST, .of_job = true, .tag = "cpu=")
SETTING(CPU_EXPERTS, cpu_experts, COUNT, "cpu-experts", "Serving", .argument = "N",
    .help = "the experts of the first N blocks run on the CPU", .fixed_default = "0",
    .most = MAX_LAYERS, .needs = HAS_EXPERTS | SERVES | USES_HOST, .of_job = true, .tag = "cpu-experts=")
SETTING(CPU_BANDWIDTH, cpu_bandwidth, RATE, "cpu-bandwidth", "Serving", .argument = "RATE",
    .help = "at which the CPU reads its memory", .fixed_default = "60GB/s",
    .needs = CAN_SHARD | SERVES | USES_HOST, .lasts = true,
    .steps = "20GB/s 40GB/s 60GB/s 80GB/s 120GB/s 200GB/s 400GB/s")

SETTING(JOB, job, FILE, "job", "Input", .argument = "FILE",
    .help = "a launch script or config, whose settings and plan to start from", .effect = EFFECT_READ)
SETTING(LOG, log, FILE, "log", "Input", .argument = "FILE",
    .help = "the log of a run, to show beside the prediction", .effect = EFFECT_READ)
SETTING(DEFINE, define, TEXT, "define", "Input", .argument = "NAME=VALUE,...",
    .help = "variables of the launch script, or options that it lacks", .effect = EFFECT_READ)
SETTING(JOB_TEXT, job_text, TEXT, "job-text", NULL, .help = "the launch file as it was read")
SETTING(RUN_TEXT, run_text, TEXT, "run-text", NULL, .help = "what the job and its log say")
SETTING(PROFILE, profile, FILE, "profile", "Input", .argument = "FILE",
    .help = "a profiler table, trace or capture that times the graph", .effect = EFFECT_READ,
    .needs = HAS_RECORDS, .common = true)
SETTING(TABLE, table, COUNT, "table", "Input", .argument = "N",
    .help = "which profiler table of several, from 1", .fixed_default = "1",
    .least = 1, .most = 1 << 20, .effect = EFFECT_READ, .needs = HAS_RECORDS | READS_TABLE)
SETTING(PROFILE_BATCH, profile_batch, COUNT, "profile-batch", "Input", .argument = "N",
    .help = "batch size at which the file was made", .usual = "the file's",
    .least = 1, .most = 1 << 24, .needs = HAS_RECORDS)
SETTING(PROFILE_GPU, profile_gpu, TEXT, "profile-gpu", "Input", .argument = "NAME",
    .help = "GPU on which its times were measured", .usual = "the file's", .needs = HAS_RECORDS)
SETTING(TIMES, times, CHOICE, "times", "Input",
    .help = "a capture's own, or its operators' on the GPU",
    .usual = "measured, unless from outside the catalog and a GPU is named",
    .choices = CHOICES(TIMES), .needs = HAS_OPERATORS)
SETTING(INPUT_SHAPE, input_shape, COUNTS, "input-shape", "Input", .argument = "N,N,...",
    .help = "input of a torchviz graph", .most = 1 << 30, .effect = EFFECT_READ,
    .needs = INFERS_SHAPES)

SETTING(TIME_LIMIT, time_limit_s, NUMBER, "time-limit", "Optimizing", .argument = "SECONDS",
    .help = "longest that the optimizer may run", .fixed_default = "2", .most = 1e6, .lasts = true)
SETTING(HEADROOM, headroom, NUMBER, "headroom", "Optimizing", .argument = "PERCENT",
    .help = "of memory, that the optimizer and the search leave free",
    .usual = "5 for a config, else 0", .most = 90, .steps = "0 2 5 10 15 20")
SETTING(OBJECTIVE, objective, CHOICE, "objective", "Optimizing",
    .help = "what to optimize; capacity and latency are for serve", .fixed_default = "throughput",
    .choices = CHOICES(OBJECTIVES))
SETTING(PIN, pin, TEXT, "pin", "Optimizing", .argument = "LAYER,...",
    .help = "the optimizer must cut after these layers", .effect = EFFECT_ONCE)
SETTING(FORBID, forbid, TEXT, "forbid", "Optimizing", .argument = "LAYER,...",
    .help = "the optimizer may not cut after these layers", .effect = EFFECT_ONCE)
SETTING(AUTO, auto_optimize, SWITCH, "auto", "Optimizing",
    .help = "optimize again whenever a setting changes", OFF_OR_ON, .lasts = true)

SETTING(TIME_FACTOR, time_factor, NUMBER, "time-factor", "Calibration", .argument = "X",
    .help = "multiplies every predicted time", .fixed_default = "1", .least = 0.001, .most = 1000)
SETTING(MEMORY_FACTOR, memory_factor, NUMBER, "memory-factor", "Calibration", .argument = "X",
    .help = "multiplies predicted memory, but for the reserve", .fixed_default = "1",
    .least = 0.001, .most = 1000)

/* clang-format on */
