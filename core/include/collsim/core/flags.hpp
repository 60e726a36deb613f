// The flags that messages name as remedies. The table of options in `api` takes them from here, so
// that no message can name one that is gone.
#pragma once

namespace collsim::flag {

inline constexpr const char* algorithm = "--algorithm";
inline constexpr const char* backend = "--backend";
inline constexpr const char* bucket_size = "--bucket-size";
inline constexpr const char* budget = "--budget";
inline constexpr const char* channels = "--channels";
inline constexpr const char* collective = "--collective";
inline constexpr const char* cp = "--cp";
inline constexpr const char* csv = "--csv";
inline constexpr const char* data_group = "--data-group";
inline constexpr const char* data_parallel = "--data-parallel";
inline constexpr const char* degrade = "--degrade";
inline constexpr const char* detail = "--detail";
inline constexpr const char* dp = "--dp";
inline constexpr const char* dry_run = "--dry-run";
inline constexpr const char* dtype = "--dtype";
inline constexpr const char* efficiency = "--efficiency";
inline constexpr const char* ep = "--ep";
inline constexpr const char* experts = "--experts";
inline constexpr const char* fabric = "--fabric";
inline constexpr const char* fail = "--fail";
inline constexpr const char* format = "--format";
inline constexpr const char* fsdp = "--fsdp";
inline constexpr const char* gpus = "--gpus";
inline constexpr const char* gpus_per_node = "--gpus-per-node";
inline constexpr const char* graphs = "--graphs";
inline constexpr const char* heads = "--heads";
inline constexpr const char* help = "--help";
inline constexpr const char* hidden = "--hidden";
inline constexpr const char* html = "--html";
inline constexpr const char* journal = "--journal";
inline constexpr const char* json = "--json";
inline constexpr const char* launch = "--launch";
inline constexpr const char* launcher = "--launcher";
inline constexpr const char* layers = "--layers";
inline constexpr const char* library = "--library";
inline constexpr const char* limit = "--limit";
inline constexpr const char* live = "--live";
inline constexpr const char* local = "--local";
inline constexpr const char* measured_transit = "--measured-transit";
inline constexpr const char* memory = "--memory";
inline constexpr const char* micro_batches = "--micro-batches";
inline constexpr const char* model = "--model";
inline constexpr const char* nccl = "--nccl";
inline constexpr const char* nodes = "--nodes";
inline constexpr const char* overwrite = "--overwrite";
inline constexpr const char* pair_sizes = "--pair-sizes";
inline constexpr const char* peak_tflops = "--peak-tflops";
inline constexpr const char* placement = "--placement";
inline constexpr const char* pp = "--pp";
inline constexpr const char* price = "--price";
inline constexpr const char* profile = "--profile";
inline constexpr const char* protocol = "--protocol";
inline constexpr const char* ranks = "--ranks";
inline constexpr const char* rendezvous = "--rendezvous";
inline constexpr const char* sequence_parallel = "--sequence-parallel";
inline constexpr const char* set = "--set";
inline constexpr const char* share_gpus = "--share-gpus";
inline constexpr const char* size = "--size";
inline constexpr const char* split = "--split";
inline constexpr const char* time_graphs = "--time-graphs";
inline constexpr const char* timeline = "--timeline";
inline constexpr const char* to = "--to";
inline constexpr const char* topology = "--topology";
inline constexpr const char* tp = "--tp";
inline constexpr const char* trace = "--trace";
inline constexpr const char* vary = "--vary";
inline constexpr const char* zero = "--zero";

}  // namespace collsim::flag
