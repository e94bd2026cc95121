//===- MaestroText.h - The words of MAESTRO's files -------------*- C++ -*-===//

#ifndef MDHC_MACHINE_MAESTROTEXT_H
#define MDHC_MACHINE_MAESTROTEXT_H

#include "mdhc/Machine/Machine.h"

namespace mdhc::maestro {

/// Whether the name ends in ".m".
bool isMaestroFile(llvm::StringRef path);

/// A word, a number or a brace; empty at the end of the text.
struct Token {
  llvm::StringRef text;
  unsigned line = 1, column = 1;

  bool is(llvm::StringRef word) const { return text.equals_insensitive(word); }
  /// For an error message, whatever it holds.
  std::string describe() const;
};

/// Skips comments, and the punctuation that MAESTRO takes for white space.
class Lexer {
public:
  explicit Lexer(llvm::StringRef text);

  Token next() { return scan(/*isName=*/false); }
  Token peek() const { return Lexer(*this).next(); }
  /// A name may hold hyphens.
  Token nextName() { return scan(/*isName=*/true); }

private:
  Token scan(bool isName);
  void advance(size_t length);

  llvm::StringRef rest;
  unsigned line = 1, column = 1;
};

/// Reads a hardware file, as changes to the built-in machine "maestro". Errors
/// start with `fileName:line:column`.
llvm::Expected<Machine> parseHardware(llvm::StringRef text,
                                      llvm::StringRef fileName);

} // namespace mdhc::maestro

#endif // MDHC_MACHINE_MAESTROTEXT_H
