#pragma once

#include <cstdint>

#include "collsim/core/error.hpp"
#include "collsim/core/files.hpp"

namespace collsim {

/// A decoder-only transformer. Biases and norms are too small to count.
struct ModelShape {
  int layers = 0;
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;      ///< 0 is as many as `heads`
  int head_size = 0;     ///< 0 is hidden / heads
  int feed_forward = 0;  ///< 0 is four times `hidden`
  int vocabulary = 0;
  bool is_gated = true;  ///< a feed-forward block has three matrices, as in SwiGLU, and not two
  bool ties_embeddings = false;

  int experts = 0;
  int experts_per_token = 0;    ///< 0 is two, or the only one
  int expert_feed_forward = 0;  ///< 0 is `feed_forward`
  int shared_feed_forward = 0;  ///< of the experts that every token visits
  int dense_layers = 0;         ///< the first so many have no experts

  /// With the zeros filled in. Refuses a shape that is no model.
  ModelShape completed() const;

  bool has_experts(int layer) const { return experts > 0 && layer >= dense_layers; }
  double attention_parameters() const;
  double block_parameters(int width) const { return (is_gated ? 3.0 : 2.0) * hidden * width; }
  /// Of the feed-forward block that every token goes through.
  double dense_block_parameters(int layer) const {
    return block_parameters(has_experts(layer) ? shared_feed_forward : feed_forward);
  }
  double embedding_parameters() const { return 1.0 * vocabulary * hidden; }
  double parameters() const;
};

inline constexpr int largest_model_dimension = 1 << 24;

/// Reads a Hugging Face config.json.
ModelShape read_model_config(const TextFile& file, Warnings& warnings);

}  // namespace collsim
