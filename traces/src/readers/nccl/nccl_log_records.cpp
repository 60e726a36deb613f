// Finds NCCL's records in a log that many threads, processes and programs wrote to at once.

#include "readers/nccl/nccl_log_records.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "readers/record_values.hpp"

namespace collsim::traces::nccl_log_reader {
namespace {

constexpr std::string_view marker = " NCCL INFO ";

struct Message {
  std::string_view text;
  int line = 0;
  std::optional<Process> process;  ///< nothing if the prefix is torn
  int device = 0;
};

/// `before` ends in "host:pid:tid [device]".
void read_prefix(std::string_view before, Message& message) {
  constexpr std::size_t longest = 300;
  before.remove_prefix(before.size() - std::min(before.size(), longest));
  const auto take = [&](std::string_view also, int (*is_kind)(int)) {
    const std::string_view all = before;
    while (!before.empty() && (is_kind(static_cast<unsigned char>(before.back())) != 0 ||
                               also.find(before.back()) != std::string_view::npos)) {
      before.remove_suffix(1);
    }
    return all.substr(before.size());
  };
  const auto number_before = [&](std::string_view mark) -> std::optional<int> {
    if (!before.ends_with(mark)) return std::nullopt;
    before.remove_suffix(mark.size());
    const std::string_view digits = take("", isdigit);
    if (digits.empty() || digits.size() > 9) return std::nullopt;
    return static_cast<int>(*to_integer(digits));
  };
  const auto device = number_before("]");
  if (!device || !number_before(" [")) return;
  const auto pid = number_before(":");
  if (!pid || !before.ends_with(':')) return;
  before.remove_suffix(1);
  message.process = {std::string(take("-_.", isalnum)), *pid};
  message.device = *device;
}

template <typename Visit>
void for_each_message(const std::vector<std::string_view>& lines, Visit visit) {
  for (int i = 0; i < std::ssize(lines); ++i) {
    const std::string_view line = lines[i];
    for (std::size_t at = line.find(marker); at != std::string_view::npos;) {
      const std::size_t start = at + marker.size();
      const std::size_t next = line.find(marker, start);
      Message message{.text = line.substr(start, next - start), .line = i + 1};
      read_prefix(line.substr(0, at), message);
      visit(message);
      at = next;
    }
  }
}

Bytes size_in(std::string_view digits, Bytes unit) {
  if (const auto count = to_integer(digits)) return checked_size(*count, unit);
  throw InputError("the count {} is too large. Correct the line, or remove it", quote(digits));
}

/// By ncclDataType_t.
DataType data_type_of(int code) {
  using enum DataType;
  constexpr std::array types{int8,    int8,    int32,   int32,    int64,  int64,
                             float16, float32, float64, bfloat16, float8, float8};
  if (code < std::ssize(types)) return types[code];
  throw InputError("datatype {} is not one of NCCL's. Correct the line, or remove it", code);
}

class Scanner {
 public:
  LogRecords scan(const std::string& path, std::string_view text) {
    const auto lines = lines_of(text);
    for_each_message(lines, [&](const Message& message) {
      if (message.process) ++mentions_[message.process->pid][message.process->host];
    });
    Location where{path};
    for_each_message(lines, [&](const Message& message) {
      where.line = message.line;
      located(where, [&] { read_message(message); });
    });
    for (const std::string_view line : lines) read_banner(line);
    return std::move(log_);
  }

 private:
  /// Other output can stick to the front of a host's name, or overwrite it. The true name is the
  /// much more frequent one with the same ending.
  int index_of(const Process& written) {
    if (const auto found = processes_.find(written); found != processes_.end()) {
      return found->second;
    }
    Process process = written;
    auto& hosts = mentions_[written.pid];
    std::int64_t most = 2 * hosts[written.host];
    for (const auto& [host, count] : hosts) {
      if (count > most && (host.ends_with(written.host) || written.host.ends_with(host))) {
        most = count;
        process.host = host;
      }
    }
    const auto [found, is_new] = processes_.try_emplace(process, log_.processes.size());
    if (is_new) log_.processes.push_back(process);
    return processes_[written] = found->second;
  }

  void read_banner(std::string_view line) {
    static const RE2 banner(R"(# +Rank +(\d{1,6}) .*?Pid +(\d+) on +([^\s.]+)\S* device +(\d+))");
    Process process;
    int rank = 0;
    int device = 0;
    if (contains(line, " Pid ") &&
        RE2::PartialMatch(line, banner, &rank, &process.pid, &process.host, &device)) {
      log_.banner_ranks[{index_of(process), device}] = rank;
    }
  }

  void read_message(const Message& message) {
    static const RE2 version(R"(^NCCL version (\d+\.\d+\.\d+)\+)");
    if (contains(message.text, ": opCount ")) {
      read_call(message);
    } else if (contains(message.text, " Bytes -> ")) {
      read_tuning(message);
    } else if (message.process && contains(message.text, " cudaDev ")) {
      read_communicator(message);
    } else if (log_.version.empty()) {
      RE2::PartialMatch(message.text, version, &log_.version);
    }
  }

  int communicator_at(int process, const std::string& address, int device, int size) {
    const auto [found, is_new] = live_.try_emplace({process, address}, 0);
    if (is_new || log_.communicators[found->second].size != size) {
      found->second = static_cast<int>(log_.communicators.size());
      log_.communicators.push_back({.process = process, .device = device, .size = size});
    }
    return found->second;
  }

  void read_communicator(const Message& message) {
    static const RE2 line(
        R"(comm (0x[0-9a-f]+) rank (\d+) nranks (\d+) cudaDev (\d+) (.*?)- (\w+) (START|COMPLETE))");
    static const RE2 split(R"(parent (0x[0-9a-f]+) (?:\w+Count (\d+) )?color (-?\d+))");
    static const RE2 identity(R"(commId (0x[0-9a-f]+))");
    std::string address;
    std::string details;
    std::string stage;
    std::string progress;
    int place = 0;
    int size = 0;
    int device = 0;
    if (!RE2::PartialMatch(message.text, line, &address, &place, &size, &device, &details, &stage,
                           &progress)) {
      if (contains(message.text, " nranks ")) {
        ++log_.notes["damaged lines about a communicator, left out"];
      }
      return;
    }
    if (size > most_trace_ranks || place >= size) {
      throw InputError("rank {} of {} cannot be. Correct the line, or remove it", place, size);
    }
    const int process = index_of(*message.process);
    if (stage == "Init" && progress == "START") live_.erase({process, address});
    LoggedCommunicator& own = log_.communicators[communicator_at(process, address, device, size)];
    own.place = place;
    own.device = device;
    // The address will be used again.
    if (stage != "Init" && progress == "COMPLETE") live_.erase({process, address});
    if (stage != "Init" || !own.id.empty()) return;
    RE2::PartialMatch(details, identity, &own.id);
    std::string parent;
    std::string ordinal;
    std::string color;
    if (!RE2::PartialMatch(details, split, &parent, &ordinal, &color)) return;
    // The communicators of one split may share an id, or have none.
    const auto known = live_.find({process, parent});
    const int earlier = splits_[{process, parent}]++;
    own.id = fmt::format("{}/{}/{}",
                         known == live_.end() ? own.id : log_.communicators[known->second].id,
                         ordinal.empty() ? std::to_string(earlier) : ordinal, color);
  }

  void note_torn() {
    log_.is_torn = true;
    ++log_.notes["records torn by other writers, left out"];
  }

  std::optional<Operation> operation_of(const std::string& name) {
    auto known = operations_.find(name);
    if (known == operations_.end()) known = operations_.emplace(name, operation_named(name)).first;
    if (!known->second) {
      ++log_.notes[fmt::format("calls of {}, which is not modelled, left out", quote(name))];
    }
    return known->second;
  }

  void read_call(const Message& message) {
    static const RE2 line(
        R"(^(\w+): opCount ([0-9a-f]+) sendbuff \S+ recvbuff \S+ (?:acc \S+ )?count (\d+) )"
        R"(datatype (\d+) op \d+ root (\d+) comm (0x[0-9a-f]+) \[nranks=(\d+)\])"
        R"((?: stream (0x[0-9a-f]+|\(nil\))(?:\s|$))?)");
    LoggedCall call{.line = message.line, .device = message.device};
    std::string name;
    std::string count;
    std::string address;
    std::string stream;
    int type = 0;
    int root = 0;
    int size = 0;
    if (!message.process || !RE2::PartialMatch(message.text, line, &name, RE2::Hex(&call.launch),
                                               &count, &type, &root, &address, &size, &stream)) {
      note_torn();
      return;
    }
    auto operation = operation_of(name);
    if (!operation) return;
    if (size > most_trace_ranks || root >= size) {
      throw InputError("root {} of {} ranks cannot be. Correct the line, or remove it", root, size);
    }
    Communication& communication = operation->communication;
    communication.data_type = data_type_of(type);
    communication.size = size_in(count, size_of(communication.data_type));
    communication.peer = root;
    call.is_sized_by_piece = has_pieces(communication.collective);
    call.operation = std::move(*operation);
    call.process = index_of(*message.process);
    call.communicator = communicator_at(call.process, address, message.device, size);
    std::string& known = log_.communicators[call.communicator].stream;
    if (known.empty()) known = stream;
    log_.calls.push_back(std::move(call));
  }

  void read_tuning(const Message& message) {
    // Symmetric kernels and copy engines name themselves in brackets, and have no algorithm.
    static const RE2 line(
        R"(^(?:(\w+)(?: \[[\w ]+\])?: )?(\d+) Bytes -> (?:Algo (\w+) proto |Kernel |cudaMemcpy|RMA ))");
    std::string name;
    std::string bytes;
    std::string algorithm;
    if (!message.process || !RE2::PartialMatch(message.text, line, &name, &bytes, &algorithm)) {
      note_torn();
      return;
    }
    auto operation = operation_of(name.empty() ? "AllReduce" : name);
    if (!operation) return;
    if (name.empty()) operation->name = "unnamed";
    operation->communication.size = size_in(bytes, 1);
    // The line has given one piece ever since it names the algorithm, in 2.24.
    const bool is_piece = !to_integer(algorithm) && has_pieces(operation->communication.collective);
    log_.tunings.push_back({.operation = std::move(*operation),
                            .line = message.line,
                            .process = index_of(*message.process),
                            .device = message.device,
                            .is_sized_by_piece = is_piece});
  }

  using Address = std::pair<int, std::string>;  ///< with its process

  LogRecords log_;
  std::map<int, std::map<std::string, std::int64_t>> mentions_;  ///< by pid, then by host
  std::map<Process, int> processes_;
  std::map<Address, int> live_;
  std::map<Address, int> splits_;
  std::map<std::string, std::optional<Operation>> operations_;
};

}  // namespace

LogRecords scan_log(const std::string& path, std::string_view text) {
  return Scanner().scan(path, text);
}

}  // namespace collsim::traces::nccl_log_reader
