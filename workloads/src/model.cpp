#include "collsim/workloads/model.hpp"

#include <algorithm>

#include "collsim/core/json_reader.hpp"
#include "collsim/core/text.hpp"

namespace collsim {

ModelShape ModelShape::completed() const {
  constexpr int most_layers = 10'000;
  if (layers < 1 || hidden < 1 || heads < 1) {
    throw InputError(
        "the model needs layers, a hidden size and heads. Give {} config.json, or {}, {} and {}",
        flag::model, flag::layers, flag::hidden, flag::heads);
  }
  if (layers > most_layers)
    throw InputError("{} layers are past the limit of {}", layers, most_layers);
  ModelShape whole = *this;
  if (head_size == 0 && hidden % heads != 0) {
    throw InputError("{} heads do not divide the hidden size of {}. Change one", heads, hidden);
  }
  if (head_size == 0) whole.head_size = hidden / heads;
  if (kv_heads == 0) whole.kv_heads = heads;
  if (heads % whole.kv_heads != 0) {
    throw InputError("{} key and value heads do not divide the {} heads. Change one", kv_heads,
                     heads);
  }
  if (feed_forward == 0) whole.feed_forward = 4 * hidden;
  if (expert_feed_forward == 0) whole.expert_feed_forward = whole.feed_forward;
  if (experts_per_token == 0) whole.experts_per_token = std::min(experts, 2);
  if (whole.experts_per_token > experts) {
    throw InputError("a token cannot visit {} of {}. Raise {}", experts_per_token,
                     counted(experts, "expert"), flag::experts);
  }
  return whole;
}

double ModelShape::attention_parameters() const {
  return 2.0 * hidden * head_size * (heads + kv_heads);
}

double ModelShape::parameters() const {
  double total = (ties_embeddings ? 1 : 2) * embedding_parameters();
  for (int layer = 0; layer < layers; ++layer) {
    total += attention_parameters() + dense_block_parameters(layer);
    if (has_experts(layer)) total += experts * block_parameters(expert_feed_forward);
  }
  return total;
}

ModelShape read_model_config(const TextFile& file, Warnings& warnings) {
  const JsonValue root = JsonValue::parse(file);
  const JsonValue config = root.find("text_config").value_or(root);
  // Families of models spell their keys differently.
  const auto count = [&](std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
      if (const auto value = config.find(key)) return value->count(0, largest_model_dimension);
    }
    return 0;
  };
  ModelShape model{.layers = count({"num_hidden_layers", "n_layer", "num_layers"}),
                   .hidden = count({"hidden_size", "n_embd", "d_model"}),
                   .heads = count({"num_attention_heads", "n_head"}),
                   .kv_heads = count({"num_key_value_heads"}),
                   .head_size = count({"head_dim"}),
                   .feed_forward = count({"intermediate_size", "n_inner", "ffn_dim"}),
                   .vocabulary = count({"vocab_size"}),
                   .experts = count({"num_local_experts", "num_experts", "n_routed_experts"}),
                   .experts_per_token = count({"num_experts_per_tok"}),
                   .expert_feed_forward = count({"moe_intermediate_size"}),
                   .shared_feed_forward = count({"shared_expert_intermediate_size"}),
                   .dense_layers = count({"first_k_dense_replace"})};
  if (model.layers == 0 || model.hidden == 0 || model.heads == 0) {
    config.fail(
        "no model is described. Give a config.json with num_hidden_layers, hidden_size and "
        "num_attention_heads");
  }
  if (const auto shared = config.find("n_shared_experts"))
    model.shared_feed_forward = shared->count(0, 64) * model.expert_feed_forward;
  const std::string activation = lower(config.text_or("hidden_act", ""));
  model.is_gated = activation == "silu" || contains(activation, "glu") ||
                   config.text_or("model_type", "").starts_with("gemma");
  const auto tied = config.find("tie_word_embeddings");
  model.ties_embeddings = !tied || tied->flag();  // Hugging Face's default
  if (config.find("kv_lora_rank"))
    warn_once(warnings, file.name + ": latent attention is counted as ordinary attention");
  return model;
}

}  // namespace collsim
