#pragma once

#include <string>
#include <string_view>

namespace collsim::readers {

/// A line of a log, parted into what nccl-tests printed and the message that NCCL put after it.
struct LogLine {
  std::string output;
  std::string debug;
  std::string host;  ///< of the message
};

/// Also removes colours and mpirun's tags. NCCL's message starts with a host name, glued to the
/// last cell; knowing the `likely_host` tells where the cell ends if that name starts with a digit.
LogLine part_line(std::string_view line, std::string_view likely_host);

/// The host's name in a word that a row's last cell is glued to.
std::string host_after_cell(std::string_view glued, std::string_view likely_host);

}  // namespace collsim::readers
