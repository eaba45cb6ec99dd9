#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "cli/text.h"
#include "upwell/error.h"

namespace upwell::cli {

bool IsTerminal(FILE* stream) { return isatty(fileno(stream)) != 0; }

size_t TerminalWidth(FILE* stream) {
  winsize size{};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw StorageError("Could not write the output: " + std::generic_category().message(errno));
  }
}

void Say(std::string_view message) { std::fputs((EscapeLines(message) + "\n").c_str(), stderr); }

}  // namespace upwell::cli
