// How a worker and the coordinator show each other that they know the job's secret, without
// sending it:
//
//   coordinator   challenge   a random number
//   worker        hello       a proof of the challenge and of its Hello; the Hello, which holds a
//                             random number too
//   coordinator   welcome     a proof of that whole message; or `abort`
//
// A proof is an HMAC under the secret. The random numbers make a recorded one worthless.
#pragma once

#include <optional>

#include "collsim/replay/protocol/channel.hpp"

namespace collsim::replay {

/// 256 bits from the system's generator, in hexadecimal.
std::string random_token();

std::string hello_message(std::string_view secret, std::string_view challenge, const Hello& hello);

/// Nothing unless `message` answers `challenge` with the secret. It reads no more before it knows.
std::optional<Hello> hello_in(std::string_view message, std::string_view secret,
                              std::string_view challenge);

std::string welcome_message(std::string_view secret, std::string_view hello_message);

enum class Admission : std::uint8_t { unanswered, refused, admitted };

/// The worker's side, on a new channel. Without a secret, any coordinator refuses.
Admission ask_admission(Network& network, Channel& channel, std::string_view secret, Hello hello);

}  // namespace collsim::replay
