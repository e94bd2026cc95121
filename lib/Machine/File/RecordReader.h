//===- RecordReader.h - Records and lists in YAML ---------------*- C++ -*-===//
//
// The reader walks LLVM's YAML nodes itself and stops at the first mistake, so
// that it can offer remedies and never descends into more nesting than the
// format has.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_LIB_MACHINE_FILE_RECORDREADER_H
#define MDHC_LIB_MACHINE_FILE_RECORDREADER_H

#include "Checks.h"
#include "Fields.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/YAMLParser.h"

namespace mdhc::file {

/// Returns the empty string for anything but a scalar.
std::string getScalar(llvm::yaml::Node *node);

/// Its methods return false after they have recorded an error.
class RecordReader {
public:
  using Node = llvm::yaml::Node;

  /// A key whose value takes more than a Field to read.
  struct Section {
    llvm::StringRef key;
    std::function<bool(Node *)> read;
    Presence presence = Presence::Required;
  };

  RecordReader(llvm::StringRef yaml, llvm::StringRef fileName);

  /// The text can be walked only once.
  Node *getRoot() { return stream.begin()->getRoot(); }
  Section getVersionSection();

  bool readField(Node *node, const Field &field);
  bool readRecord(Node *node, llvm::StringRef what, const Fields &fields,
                  llvm::ArrayRef<Section> sections = {});
  /// Calls `readItem` for each of at least one and at most `limit` items.
  bool readSequence(Node *node, llvm::StringRef what, size_t limit,
                    llvm::function_ref<bool(Node *)> readItem);
  /// Reads records that have distinct names.
  template <typename T>
  bool readList(Node *node, llvm::StringRef what, std::vector<T> &items,
                Fields (*getItemFields)(T &),
                std::type_identity_t<std::function<std::vector<Section>(T &)>>
                    getSections = nullptr) {
    // `valueNodes` relies on the addresses of the items.
    items.reserve(kMaxListLength);
    llvm::StringSet<> names;
    return readSequence(node, what, kMaxListLength, [&](Node *itemNode) {
      T &item = items.emplace_back();
      return readRecord(itemNode, what, getItemFields(item),
                        getSections ? getSections(item)
                                    : std::vector<Section>()) &&
             (names.insert(item.name).second ||
              check(blame(item.name, "name " + quote(item.name) +
                                         " is taken; choose another")));
    });
  }

  bool fail(Node *node, const llvm::Twine &message);
  /// Fails where the member at fault was read, if there is a mistake.
  bool check(const std::optional<Mistake> &mistake) {
    return !mistake ||
           fail(valueNodes.lookup(mistake->field), mistake->message);
  }
  llvm::Error getError() const { return llvm::createStringError(firstError); }

  /// For each member that was read.
  llvm::DenseMap<const void *, Node *> valueNodes;

private:
  void record(const llvm::SMDiagnostic &diagnostic);
  bool readVersion(Node *node);

  std::unique_ptr<llvm::MemoryBuffer> buffer;
  llvm::SourceMgr sources;
  llvm::yaml::Stream stream;
  std::string firstError;
};

} // namespace mdhc::file

#endif // MDHC_LIB_MACHINE_FILE_RECORDREADER_H
