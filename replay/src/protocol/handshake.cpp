#include "protocol/handshake.hpp"

#include <array>

#include <fmt/format.h>
#include <sodium.h>

#include "protocol/wire.hpp"

namespace collsim::replay {
namespace {

constexpr std::size_t proof_size = crypto_auth_hmacsha256_BYTES;
constexpr Seconds handshake_patience{10};

void start_sodium() {
  static const bool has_started = sodium_init() >= 0;
  if (!has_started) throw RuntimeFailure("the system gives no random numbers");
}

/// The topic is signed too, so that neither side's proof can serve as the other's.
std::string proof_of(std::string_view secret, Topic topic, std::string_view first,
                     std::string_view second = {}) {
  start_sodium();
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
  };
  const std::string text = (encode(topic) + encode(first.size())).append(first).append(second);
  crypto_auth_hmacsha256_state state;
  std::array<unsigned char, proof_size> proof{};
  crypto_auth_hmacsha256_init(&state, bytes(secret), secret.size());
  crypto_auth_hmacsha256_update(&state, bytes(text), text.size());
  crypto_auth_hmacsha256_final(&state, proof.data());
  return {proof.begin(), proof.end()};
}

bool is_same_proof(std::string_view given, std::string_view right) {
  return given.size() == proof_size && sodium_memcmp(given.data(), right.data(), proof_size) == 0;
}

std::optional<Frame> next_short_frame(Network& network, Channel& channel) {
  channel.read_one_short_frame();
  for (const Seconds limit = now() + handshake_patience; !channel.is_closed() && now() < limit;) {
    network.wait_for_input(limit - now());
    if (std::vector<Frame> frames = channel.receive(); !frames.empty())
      return std::move(frames.front());
  }
  return std::nullopt;
}

}  // namespace

std::string random_token() {
  start_sodium();
  std::array<unsigned char, 32> bytes{};
  randombytes_buf(bytes.data(), bytes.size());
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string hello_message(std::string_view secret, std::string_view challenge, const Hello& hello) {
  const std::string body = encode(hello);
  return proof_of(secret, Topic::hello, challenge, body) + body;
}

std::optional<Hello> hello_in(std::string_view message, std::string_view secret,
                              std::string_view challenge) {
  if (message.size() < proof_size) return std::nullopt;
  const std::string_view body = message.substr(proof_size);
  const std::string right = proof_of(secret, Topic::hello, challenge, body);
  if (!is_same_proof(message.substr(0, proof_size), right)) return std::nullopt;
  return decode<Hello>(body);
}

std::string welcome_message(std::string_view secret, std::string_view hello_message) {
  return proof_of(secret, Topic::welcome, hello_message);
}

Admission ask_admission(Network& network, Channel& channel, std::string_view secret, Hello hello) {
  const std::optional<Frame> challenge = next_short_frame(network, channel);
  if (!challenge || challenge->topic != Topic::challenge) return Admission::unanswered;
  if (secret.empty()) return Admission::refused;
  hello.challenge = random_token();
  const std::string message = hello_message(secret, challenge->body, hello);
  channel.notify(Topic::hello, message);
  const std::optional<Frame> answer = next_short_frame(network, channel);
  if (!answer) return Admission::unanswered;
  if (answer->topic != Topic::welcome ||
      !is_same_proof(answer->body, welcome_message(secret, message))) {
    return Admission::refused;
  }
  channel.read_all_frames();
  return Admission::admitted;
}

}  // namespace collsim::replay
