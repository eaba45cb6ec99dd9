#include "cli/line_editor.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "cli/console.h"
#include "cli/text.h"
#include "upwell/error.h"

namespace upwell::cli {
namespace {

constexpr int kHistoryEntries = 1000;
constexpr size_t kMaxChoicesShown = 100;

// Empty if the user has no home.
std::filesystem::path HistoryFile() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state != '\0') return std::filesystem::path(state) / "upwell/history";
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::filesystem::path(home) / ".local/state/upwell/history";
}

std::unique_ptr<History, decltype(&history_end)> LoadHistory(const std::filesystem::path& file) {
  std::unique_ptr<History, decltype(&history_end)> entries(history_init(), history_end);
  HistEvent event;
  history(entries.get(), &event, H_SETSIZE, kHistoryEntries);
  history(entries.get(), &event, H_SETUNIQUE, 1);
  history(entries.get(), &event, H_LOAD, file.c_str());
  return entries;
}

// Nobody types fast enough to be ahead of the editor.
bool IsPasting() {
  int waiting_bytes = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &waiting_bytes) == 0 && waiting_bytes > 0;
}

// libedit misses a signal that comes between two reads. It undoes this when the line ends.
void ReadCtrlCAsKey() {
  termios modes{};
  if (tcgetattr(STDIN_FILENO, &modes) != 0) return;
  modes.c_cc[VINTR] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void ShowChoices(const std::vector<std::string>& choices) {
  std::string text = "\n";
  for (size_t i = 0; i < std::min(choices.size(), kMaxChoicesShown); ++i) {
    text += Escape(choices[i]) + "  ";
  }
  Print(text + (choices.size() > kMaxChoicesShown ? "…\n" : "\n"));
}

}  // namespace

LineEditor::LineEditor(Completer completer)
    : completer_(std::move(completer)),
      history_file_(HistoryFile()),
      history_(LoadHistory(history_file_)),
      editor_(el_init("upwell", stdin, stdout, stderr), el_end) {
  EditLine* const editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_PROMPT, &OnPrompt);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_HIST, &history, history_.get());
  el_wset(editor, EL_ADDFN, L"upwell-complete", L"Complete a name", &OnTab);
  el_wset(editor, EL_ADDFN, L"upwell-cancel", L"Drop the statement", &OnCancel);
  el_set(editor, EL_BIND, "^C", "upwell-cancel", nullptr);
  // The keys that users of other shells expect.
  for (const auto& [key, action] : {std::pair{"^I", "upwell-complete"},
                                    {"^R", "em-inc-search-prev"},
                                    {"^W", "ed-delete-prev-word"},
                                    {"\\e[1~", "ed-move-to-beg"},
                                    {"\\e[3~", "ed-delete-next-char"},
                                    {"\\e[4~", "ed-move-to-end"},
                                    {"\\e[1;5C", "em-next-word"},
                                    {"\\e[1;5D", "ed-prev-word"}}) {
    el_set(editor, EL_BIND, key, action, nullptr);
  }
  el_source(editor, nullptr);
}

LineEditor::Input LineEditor::Read(std::string prompt) {
  prompt_ = std::move(prompt);
  // The window may have changed while a statement ran.
  el_resize(editor_.get());
  // Left to libedit this comes after the prompt, and a quick key is read in the wrong mode.
  el_set(editor_.get(), EL_PREP_TERM, 1);
  // Without editing, libedit neither binds keys nor restores the terminal's modes.
  int is_editing = 0;
  el_get(editor_.get(), EL_EDITMODE, &is_editing);
  if (is_editing != 0 && IsTerminal(stdout)) ReadCtrlCAsKey();
  int size = 0;
  errno = 0;
  const char* line = el_gets(editor_.get(), &size);
  if (std::exchange(was_canceled_, false) || (line == nullptr && errno == EINTR)) {
    return {Input::Kind::kCanceled};
  }
  return line == nullptr ? Input{Input::Kind::kEnd} : Input{Input::Kind::kLine, line};
}

void LineEditor::Remember(const std::string& entry) {
  HistEvent event;
  history(history_.get(), &event, H_ENTER, entry.c_str());
  if (history_file_.empty() || MayHoldSecret(entry)) return;

  // Read again, to keep what other shells have added. libedit makes the file private.
  const auto saved = LoadHistory(history_file_);
  history(saved.get(), &event, H_ENTER, entry.c_str());
  std::error_code reported_by_saving;
  std::filesystem::create_directories(history_file_.parent_path(), reported_by_saving);
  if (history(saved.get(), &event, H_SAVE, history_file_.c_str()) < 0) {
    Say("Notice: History is not being saved, since " + history_file_.string() +
        " cannot be written.");
    history_file_.clear();
  }
}

LineEditor& LineEditor::From(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

char* LineEditor::OnPrompt(EditLine* editor) { return From(editor).prompt_.data(); }

unsigned char LineEditor::OnCancel(EditLine* editor, int /*key*/) {
  From(editor).was_canceled_ = true;
  return CC_NEWLINE;
}

unsigned char LineEditor::OnTab(EditLine* editor, int /*key*/) {
  const LineInfo* info = el_line(editor);
  const std::string line(info->buffer, info->cursor);
  if (IsPasting() || line.find_first_not_of(" \t") == std::string::npos) {
    el_insertstr(editor, "\t");
    return CC_REFRESH;
  }
  try {
    return From(editor).CompleteWord(line);
  } catch (const Error& error) {
    Say(std::string("\nError: ") + error.what());
    return CC_REDISPLAY;
  }
}

unsigned char LineEditor::CompleteWord(std::string_view line) {
  const Completion completion = completer_(line);
  if (completion.replacement != completion.word) {
    const auto characters = std::ranges::count_if(completion.word, StartsCharacter);
    el_deletestr(editor_.get(), static_cast<int>(characters));
    el_insertstr(editor_.get(), completion.replacement.c_str());
    return CC_REFRESH;
  }
  if (completion.choices.size() < 2) return CC_REFRESH_BEEP;
  ShowChoices(completion.choices);
  return CC_REDISPLAY;
}

}  // namespace upwell::cli
