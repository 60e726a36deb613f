// The commands, run in this process. The package beside this file gives them Python's shape.

#include <future>
#include <sstream>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "collsim/cli/page_output.hpp"
#include "collsim/core/progress.hpp"

namespace collsim::python {
namespace {

namespace py = pybind11;

/// The JSON, the terminal's text, the warnings, and whether the command's check held.
using Answer = std::tuple<std::string, std::string, Warnings, bool>;

Answer answer_to(const std::vector<std::string>& words) {
  std::ostringstream help;
  const auto arguments = cli::parse_arguments(words, help);
  if (!arguments) throw InputError("{}", help.str());
  Warnings warnings;
  const cli::Outcome outcome = arguments->command(*arguments, warnings);
  if (!arguments->html.empty()) cli::write_page(outcome, *arguments, words, warnings);
  return {to_json(outcome.report), outcome.report.text, warnings, outcome.holds};
}

/// Python runs its signal handlers only when asked, so this thread asks while another works.
Answer answer_without_gil(const std::vector<std::string>& words) {
  std::future<Answer> answer = std::async(std::launch::async, answer_to, std::cref(words));
  const auto is_ready = [&] {
    const py::gil_scoped_release release;
    return answer.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!is_ready()) {
    if (PyErr_CheckSignals() == 0) continue;
    request_stop();
    answer.wait();
    request_stop(false);
    throw py::error_already_set();
  }
  return answer.get();
}

/// A file's name, or a piece of its text, need not be UTF-8.
py::object decoded(const std::string& text) {
  return py::bytes(text).attr("decode")("utf-8", "replace");
}

py::tuple run(const std::vector<std::string>& words) {
  const auto [json, text, warnings, holds] = answer_without_gil(words);
  py::list remarks;
  for (const std::string& warning : warnings) remarks.append(decoded(warning));
  return py::make_tuple(json, decoded(text), remarks, holds);
}

}  // namespace
}  // namespace collsim::python

PYBIND11_MODULE(_core, module) {
  using namespace collsim;
  module.attr("version") = COLLSIM_VERSION;
  module.def("run", python::run);
  static const pybind11::handle input_error =
      pybind11::exception<InputError>(module, "InputError", PyExc_ValueError).release();
  pybind11::register_local_exception_translator([](std::exception_ptr raised) {
    try {
      std::rethrow_exception(std::move(raised));
    } catch (const InputError& error) {
      PyErr_SetObject(input_error.ptr(), python::decoded(error.what()).ptr());
    } catch (const Interrupted&) {
      PyErr_SetNone(PyExc_KeyboardInterrupt);
    }
  });
}
