//===- RecordReader.cpp - Records and lists in YAML -----------------------===//

#include "RecordReader.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;
using enum Presence;

static constexpr size_t kMaxValueLength = 8192;

static StringRef dropByteOrderMark(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

RecordReader::RecordReader(StringRef yaml, StringRef fileName)
    : buffer(MemoryBuffer::getMemBufferCopy(dropByteOrderMark(yaml), fileName)),
      stream(buffer->getMemBufferRef(), sources) {
  sources.setDiagHandler(
      [](const SMDiagnostic &diagnostic, void *reader) {
        static_cast<RecordReader *>(reader)->record(diagnostic);
      },
      this);
}

std::string file::getScalar(yaml::Node *node) {
  SmallString<32> storage;
  auto *scalar = dyn_cast_if_present<yaml::ScalarNode>(node);
  return scalar ? scalar->getValue(storage).str() : "";
}

void RecordReader::record(const SMDiagnostic &diagnostic) {
  if (firstError.empty())
    firstError =
        (buffer->getBufferIdentifier() + ":" + Twine(diagnostic.getLineNo()) +
         ":" + Twine(diagnostic.getColumnNo() + 1) + ": " +
         diagnostic.getMessage())
            .str();
}

bool RecordReader::fail(yaml::Node *node, const Twine &message) {
  SMLoc loc = node ? node->getSourceRange().Start : SMLoc();
  if (!sources.FindBufferContainingLoc(loc))
    loc = SMLoc::getFromPointer(buffer->getBufferStart());
  record(sources.GetMessage(loc, SourceMgr::DK_Error, message));
  return false;
}

bool RecordReader::readField(yaml::Node *node, const Field &field) {
  if (!isa_and_present<yaml::ScalarNode>(node))
    return fail(node,
                "expected " + field.expectation + " for '" + field.key + "'");
  valueNodes[field.member] = node;
  std::string text = getScalar(node);
  if (text.size() > kMaxValueLength || !field.parse(text))
    return fail(node, "bad value " + quote(text) + " for '" + field.key +
                          "'; expected " + field.expectation);
  return true;
}

bool RecordReader::readRecord(yaml::Node *node, StringRef what,
                              const Fields &fields,
                              ArrayRef<Section> sections) {
  std::vector<StringRef> keys, requiredKeys;
  auto addKey = [&](const auto &entry) {
    keys.push_back(entry.key);
    if (entry.presence == Required)
      requiredKeys.push_back(entry.key);
  };
  for_each(sections, addKey);
  for_each(fields, addKey);

  auto *record = dyn_cast_if_present<yaml::MappingNode>(node);
  if (!record)
    return fail(node,
                "expected " + what + ": 'key: value' pairs for " +
                    join(requiredKeys.empty() ? keys : requiredKeys, ", "));
  StringSet<> seen;
  for (yaml::KeyValueNode &entry : *record) {
    std::string key = getScalar(entry.getKey());
    size_t index = find(keys, key) - keys.begin();
    if (index == keys.size())
      return fail(entry.getKey(), "unknown key " + quote(key) + "; " + what +
                                      " has " + join(keys, ", "));
    if (!seen.insert(key).second)
      return fail(entry.getKey(), "key '" + key + "' is repeated; remove one");
    if (index < sections.size()
            ? !sections[index].read(entry.getValue())
            : !readField(entry.getValue(), fields[index - sections.size()]))
      return false;
  }
  for (StringRef key : requiredKeys)
    if (!seen.contains(key))
      return fail(node, "key '" + key + "' is missing; " + what + " needs " +
                            join(requiredKeys, ", "));
  return firstError.empty();
}

bool RecordReader::readSequence(yaml::Node *node, StringRef what, size_t limit,
                                function_ref<bool(yaml::Node *)> readItem) {
  auto *list = dyn_cast_if_present<yaml::SequenceNode>(node);
  if (!list)
    return fail(node, "expected a list, with '- ' before each item");
  size_t count = 0;
  for (yaml::Node &item : *list) {
    if (count++ == limit)
      return fail(&item, "a list holds at most " + Twine(limit) + " items");
    if (!readItem(&item))
      return false;
  }
  return count > 0 || fail(node, "the list is empty; add " + what);
}

bool RecordReader::readVersion(yaml::Node *node) {
  std::string text = getScalar(node);
  int64_t version = 0;
  if (to_integer(text, version, 10) && version > kVersion)
    return fail(node, "version " + text +
                          " is newer than this compiler, which reads version " +
                          Twine(kVersion) + "; upgrade mdhc");
  return version == kVersion ||
         fail(node, "bad version " + quote(text) +
                        "; write 'version: " + Twine(kVersion) + "'");
}

RecordReader::Section RecordReader::getVersionSection() {
  return {"version", [this](yaml::Node *node) { return readVersion(node); }};
}
