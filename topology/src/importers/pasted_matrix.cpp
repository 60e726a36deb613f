#include "importers/pasted_matrix.hpp"

#include <algorithm>
#include <set>

#include <re2/re2.h>

#include "collsim/core/text.hpp"

namespace collsim::importers {
namespace pasted {
namespace {

using Words = std::vector<std::string>;

const std::string codes = R"(NV(?:1[0-8]|[1-9])|PIX|PXB|PHB|NODE|SYS|SOC|HCCS_SW|HCCS|SIO|NA|X)";
const std::string labels = R"((?:GPU|NPU|NIC|PHY-ID|MLX\d_(?:BOND_)?)\d+)";

bool is_code(std::string_view word) {
  static const RE2 code(codes + R"(|NV\d\d)");
  return RE2::FullMatch(word, code);
}

bool is_label(std::string_view word) {
  static const RE2 label(labels);
  return RE2::FullMatch(word, label);
}

bool is_affinity(std::string_view word) {
  static const RE2 cores(R"((?:\d[\d-]*)?(?:N/A)*)");
  return RE2::FullMatch(word, cores);
}

/// The labels, codes and affinities that a word is made of, or else the word. Digits after NV are
/// read as a count that the table has elsewhere, since NV124-47 can be read in two ways.
Words parted(const std::string& word, const std::set<std::string>& whole_codes) {
  static const RE2 piece("(" + labels + "|" + codes + R"(|\d[\d-]*|N/A))");
  if (is_code(word) || is_affinity(word)) return {word};
  Words pieces;
  re2::StringPiece rest(word);
  for (std::string next; RE2::Consume(&rest, piece, &next); pieces.push_back(next)) {
    const bool took_a_core =
        next.starts_with("NV1") && next.size() == 4 &&
        (rest.starts_with("-") || (!whole_codes.contains(next) && whole_codes.contains("NV1")));
    if (!took_a_core) continue;
    next.pop_back();
    rest = {rest.data() - 1, rest.size() + 1};
  }
  // What starts with a number must lead to the next row, or it is a name such as 8X.
  const bool is_whole =
      rest.empty() && (!is_affinity(pieces.front()) || std::ranges::any_of(pieces, is_label));
  return is_whole ? pieces : Words{word};
}

/// A terminal wraps a line wherever it ends, even inside a word.
bool join_wrapped(PastedLine& row, const Words& next) {
  const std::string& last = row.words.back();
  const std::string cut = last + next.front();
  if (is_code(cut) && (!is_code(last) || last == "NV1" || last == "HCCS")) {
    row.words.back() = cut;
    row.words.insert(row.words.end(), next.begin() + 1, next.end());
    return true;
  }
  const bool is_legend = next.size() > 1 && next[1] == "=";
  const bool has_more_cells =
      is_code(next.front()) && !is_legend && (is_code(last) || is_label(last));
  const bool has_affinity = is_code(last) && std::ranges::all_of(next, is_affinity);
  if (!has_more_cells && !has_affinity) return false;
  row.words.insert(row.words.end(), next.begin(), next.end());
  return true;
}

void add_rows_of(PastedLine line, std::vector<PastedLine>& rows) {
  rows.push_back({.number = line.number});
  for (std::size_t i = 0; i < line.words.size(); ++i) {
    const bool has_next = i + 1 < line.words.size();
    const bool starts_row = has_next && is_label(line.words[i]) && is_code(line.words[i + 1]);
    const bool starts_legend = has_next && is_code(line.words[i]) && line.words[i + 1] == "=";
    if (i > 0 && (starts_row || starts_legend)) rows.push_back({.number = line.number});
    rows.back().words.push_back(std::move(line.words[i]));
  }
}

}  // namespace
}  // namespace pasted

std::vector<PastedLine> pasted_lines(std::string_view text) {
  // A paste may have lost the escape character of a colour, or have spelt out tabs and line ends.
  static const RE2 decoration(
      R"((?:\x1b|\^\[)?\[[0-9;]+M|\x1b\[M|\[\d+,\d+\]<STDOUT>:|\\[TNR]|&NBSP;|&#X?9;|</?(?:T[DHR]|BR)/?>|)"
      R"(\xC2\xA0|\xE2\x80[\x80-\x8B]|\xE3\x80\x80|\xE2\x94[\x82\x83])",
      RE2::Latin1);
  std::string plain = upper(text);
  RE2::GlobalReplace(&plain, decoration, " ");
  std::vector<PastedLine> lines;
  int number = 0;
  for (const std::string_view line : lines_of(plain)) {
    const auto words = split(line, " \t,;|\"*`");
    ++number;
    if (!words.empty()) lines.push_back({{words.begin(), words.end()}, number});
  }
  return lines;
}

std::vector<PastedLine> mend_matrix_rows(const std::vector<PastedLine>& lines) {
  std::set<std::string> whole_codes;
  for (const PastedLine& line : lines)
    std::ranges::copy_if(line.words, std::inserter(whole_codes, whole_codes.end()),
                         pasted::is_code);
  std::vector<PastedLine> joined;
  for (const PastedLine& line : lines) {
    pasted::Words words;
    for (const std::string& word : line.words)
      std::ranges::move(pasted::parted(word, whole_codes), std::back_inserter(words));
    if (joined.empty() || !pasted::join_wrapped(joined.back(), words))
      joined.push_back({std::move(words), line.number});
  }
  std::vector<PastedLine> rows;
  for (PastedLine& line : joined) pasted::add_rows_of(std::move(line), rows);
  return rows;
}

}  // namespace collsim::importers
