//===- MaestroText.cpp - MAESTRO's words and hardware files ---------------===//

#include "mdhc/Machine/MaestroText.h"

#include "File/FieldKinds.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::maestro;

bool maestro::isMaestroFile(StringRef path) {
  return path.ends_with_insensitive(".m");
}

std::string Token::describe() const {
  return text.empty() ? "the end of the file" : file::quote(text);
}

Lexer::Lexer(StringRef text) : rest(text) {
  rest.consume_front("\xEF\xBB\xBF");
}

void Lexer::advance(size_t length) {
  for (size_t index = 0; index < length; ++index) {
    bool endsLine =
        rest[index] == '\n' ||
        (rest[index] == '\r' && !rest.drop_front(index + 1).starts_with('\n'));
    line += endsLine;
    column = endsLine ? 1 : column + 1;
  }
  rest = rest.drop_front(length);
}

static bool isSeparator(char c) {
  return isSpace(c) || StringRef(",:;()->").contains(c);
}

Token Lexer::scan(bool isName) {
  // MAESTRO would drop the sign of "K: -8". In "K-8" it is a separator.
  bool followsWord = true;
  while (!rest.empty()) {
    bool isSign =
        !followsWord && rest.size() > 1 && rest[0] == '-' && isDigit(rest[1]);
    if (rest.starts_with("//"))
      advance(std::min(rest.find_first_of("\r\n"), rest.size()));
    else if (isSeparator(rest.front()) && !isSign)
      advance(1);
    else
      break;
    followsWord = false;
  }

  auto isBrace = [](char c) { return c == '{' || c == '}'; };
  auto endsWord = [&](size_t index) {
    char c = rest[index];
    return isBrace(c) || (isSeparator(c) && !(isName && c == '-')) ||
           rest.drop_front(index).starts_with("//");
  };
  size_t length = std::min<size_t>(rest.size(), 1);
  while (length < rest.size() && !isBrace(rest.front()) && !endsWord(length))
    ++length;
  Token token{rest.take_front(length), line, column};
  advance(length);
  return token;
}

Expected<Machine> maestro::parseHardware(StringRef text, StringRef fileName) {
  using enum file::Presence;
  // What a file leaves out differs from what holds without a file.
  constexpr int64_t kUnlimited = INT32_MAX;
  int64_t units = 1, hops = 1, l1 = kUnlimited, l2 = kUnlimited,
          network = kUnlimited, offChip = kUnlimited;
  file::Fields fields = {
      file::number("num_pes", Optional, units, 1, kMaxArrayUnits),
      file::number("l1_size_cstr", Optional, l1, 1, 0x1p50),
      file::number("l2_size_cstr", Optional, l2, 1, 0x1p50),
      file::number("noc_bw_cstr", Optional, network, 1, 0x1p32),
      file::number("offchip_bw_cstr", Optional, offChip, 1, 0x1p32),
      file::number("NoC_NumHops", Optional, hops, 0, 1e6)};
  auto fail = [&](const Token &at, const Twine &message) {
    return createStringError(fileName + ":" + Twine(at.line) + ":" +
                             Twine(at.column) + ": " + message);
  };

  std::string narrow;
  if (ArrayRef bytes(text.data(), text.size());
      hasUTF16ByteOrderMark(bytes) && convertUTF16ToUTF8String(bytes, narrow))
    text = narrow;
  Lexer lexer(text);
  for (Token key = lexer.next(); !key.text.empty(); key = lexer.next()) {
    auto field =
        find_if(fields, [&](const file::Field &f) { return key.is(f.key); });
    if (field == fields.end())
      return fail(
          key,
          "unknown key " + key.describe() +
              (key.text.contains('\0')
                   ? "; save the file as UTF-8"
                   : "; a hardware file has " +
                         join(map_range(fields, std::mem_fn(&file::Field::key)),
                              ", ")));
    if (Token value = lexer.next(); !field->parse(value.text))
      return fail(value, "expected " + field->expectation + " for '" +
                             field->key + "', but found " + value.describe());
  }

  Accelerator chip = *cantFail(resolveMachine("maestro")).accelerator;
  chip.name = sys::path::stem(fileName);
  std::ranges::replace_if(chip.name, [](char c) { return !isAlnum(c); }, '_');
  if (chip.name.empty())
    chip.name = "_";
  ArrayLevel &level = chip.levels.front();
  level.count = units;
  level.latencyCycles = hops;
  level.bytesPerCycle = network;
  chip.memories[0].capacityBytes = l1;
  chip.memories[1].capacityBytes = l2;
  chip.memories[2].bytesPerCycle = offChip;
  return attachToHost(std::move(chip));
}
