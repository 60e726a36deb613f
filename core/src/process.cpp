#include "collsim/core/process.hpp"

#include <array>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collsim/core/error.hpp"

namespace collsim {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

/// Both ends close when a program starts.
struct Pipe {
  Pipe() {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw RuntimeFailure("too many files are open");
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (const int end : ends) close(end);
  }

  /// All that other processes write, until they have closed it.
  std::string read_all() {
    close(std::exchange(ends[1], -1));
    std::string text;
    std::array<char, 4096> block{};
    for (ssize_t size = 0; (size = read(ends[0], block.data(), block.size())) != 0;) {
      if (size < 0 && errno != EINTR) break;
      text.append(block.data(), std::max<ssize_t>(size, 0));
    }
    return text;
  }

  std::array<int, 2> ends{};
};

}  // namespace

Child::Child(const std::vector<std::string>& words, const ProcessOptions& options)
    : last_signal_(options.last_signal) {
  const std::vector<std::string> environment = environment_with(options.variables);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> entries = pointers_to(environment);
  Pipe failure;
  // posix_spawn cannot tie the child's life to ours.
  id_ = fork();
  if (id_ < 0) throw RuntimeFailure(fmt::format("could not start {}", words.front()));
  if (id_ > 0) {
    if (const std::string error = failure.read_all(); !error.empty())
      start_error_ = static_cast<unsigned char>(error.front());
    return;
  }
  prctl(PR_SET_PDEATHSIG, options.last_signal);
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (!options.has_input) dup2(nothing, STDIN_FILENO);
  dup2(options.output, STDOUT_FILENO);
  if (!options.shows_errors) dup2(nothing, STDERR_FILENO);
  execvpe(arguments.front(), arguments.data(), entries.data());
  const auto error = static_cast<unsigned char>(errno);
  [[maybe_unused]] const auto written = write(failure.ends[1], &error, 1);
  _exit(127);
}

Child::~Child() {
  if (status()) return;
  send(last_signal_);
  constexpr Seconds patience{3};
  if (wait(patience)) return;
  send(SIGKILL);
  // One that hangs in a driver cannot even be killed.
  wait(patience);
}

std::optional<int> Child::status() {
  int raw = 0;
  while (!status_ && waitpid(id_, &raw, WNOHANG | WUNTRACED | WCONTINUED) == id_) {
    is_stopped_ = WIFSTOPPED(raw);
    if (WIFEXITED(raw)) status_ = WEXITSTATUS(raw);
    if (WIFSIGNALED(raw)) status_ = 128 + WTERMSIG(raw);
  }
  return status_;
}

std::optional<int> Child::wait(Seconds patience) {
  const auto limit = std::chrono::steady_clock::now() + patience;
  // Short naps first, since most programs that are waited for end soon.
  for (Seconds nap(0.001); !status() && std::chrono::steady_clock::now() < limit; nap *= 2)
    std::this_thread::sleep_for(nap = std::min({nap, patience, Seconds(0.02)}));
  return status_;
}

void Child::send(int signal) const {
  if (status_) return;
  kill(id_, signal);
  kill(id_, SIGCONT);
}

std::string output_of(const std::vector<std::string>& words) {
  Pipe output;
  Child child(words, {.output = output.ends[1], .shows_errors = false});
  const std::string text = output.read_all();
  return child.wait(std::chrono::minutes(1)) == 0 ? text : "";
}

int become(const std::vector<std::string>& words, const Variables& variables) {
  const std::vector<std::string> environment = environment_with(variables);
  execvpe(words.front().c_str(), pointers_to(words).data(), pointers_to(environment).data());
  return errno;
}

}  // namespace collsim
