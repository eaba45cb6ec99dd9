#pragma once

#include <histedit.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "cli/completion.h"

namespace upwell::cli {

// Reads lines from the terminal with editing, completion and a history that outlives the program.
class LineEditor {
 public:
  // Given the line up to the cursor. It may throw upwell::Error.
  using Completer = std::function<Completion(std::string_view)>;

  struct Input {
    enum class Kind { kLine, kCanceled, kEnd };
    Kind kind;
    std::string line;
  };

  explicit LineEditor(Completer completer);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;

  // Ctrl-C gives kCanceled.
  Input Read(std::string prompt);
  // An entry that may hold a secret stays out of the file.
  void Remember(const std::string& entry);

 private:
  static LineEditor& From(EditLine* editor);
  static char* OnPrompt(EditLine* editor);
  static unsigned char OnCancel(EditLine* editor, int key);
  static unsigned char OnTab(EditLine* editor, int key);
  unsigned char CompleteWord(std::string_view line);

  Completer completer_;
  std::string prompt_;
  bool was_canceled_ = false;
  std::filesystem::path history_file_;
  std::unique_ptr<History, decltype(&history_end)> history_;
  std::unique_ptr<EditLine, decltype(&el_end)> editor_;
};

}  // namespace upwell::cli
