//===- DesignSpace.cpp - Reading variations of an accelerator -------------===//

#include "mdhc/Machine/DesignSpace.h"

#include "FieldKinds.h"
#include "RecordReader.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;
using enum Presence;

static constexpr size_t kMaxValues = 64;

/// Calls `visit` with each key that may vary, and its path.
static void forEachKey(Accelerator &chip,
                       function_ref<void(StringRef, const Field &)> visit) {
  auto visitAll = [&](const Twine &prefix, const Fields &fields) {
    // These would change what mappings and other keys refer to.
    constexpr StringLiteral kFixed[] = {"name", "backend",  "kind",
                                        "per",  "function", "combiner"};
    for (const Field &field : fields)
      if (!is_contained(kFixed, field.key))
        visit((prefix + field.key).str(), field);
  };
  visitAll("", getFields(chip));
  for (ArrayLevel &level : chip.levels)
    visitAll(level.name + ".", getFields(level));
  for (ChipMemory &memory : chip.memories)
    visitAll(memory.name + ".", getFields(memory));
  for (TensorInstruction &instruction : chip.instructions) {
    visitAll(instruction.name + ".", getTensorFields(instruction));
    for (TensorInstruction::Dim &dim : instruction.dims)
      visitAll(instruction.name + "." + dim.name + ".", getTensorFields(dim));
  }
}

Accelerator DesignSpace::getDesign(ArrayRef<unsigned> picks) const {
  Accelerator design = base;
  forEachKey(design, [&](StringRef path, const Field &field) {
    for (auto [choice, pick] : zip_equal(choices, picks))
      if (choice.key == path)
        field.parse(choice.values[pick]);
  });
  return design;
}

bool mdhc::isSound(const Accelerator &design) { return !findMistake(design); }

static bool readChoice(RecordReader &reader, yaml::KeyValueNode &entry,
                       DesignSpace &space) {
  std::string key = getScalar(entry.getKey());
  if (any_of(space.choices, [&](auto &earlier) { return earlier.key == key; }))
    return reader.fail(entry.getKey(),
                       "key " + quote(key) + " is repeated; remove one");
  Accelerator scratch = space.base;
  std::optional<Field> found;
  std::vector<std::string> all, ofPart;
  forEachKey(scratch, [&](StringRef path, const Field &field) {
    if (path == key)
      found = field;
    all.push_back(path.str());
    if (path.contains('.') &&
        path.split('.').first == StringRef(key).split('.').first)
      ofPart.push_back(path.str());
  });
  if (!found)
    return reader.fail(entry.getKey(),
                       quote(space.base.name) + " has no key " + quote(key) +
                           " to vary; it has " +
                           join(ofPart.empty() ? all : ofPart, ", "));

  DesignSpace::Choice &choice = space.choices.emplace_back(key);
  auto readValue = [&](yaml::Node *node) {
    if (!reader.readField(node, *found))
      return false;
    if (!is_contained(choice.values, found->print()))
      choice.values.push_back(found->print());
    return true;
  };
  yaml::Node *values = entry.getValue();
  return isa<yaml::SequenceNode>(values)
             ? reader.readSequence(values, "a value", kMaxValues, readValue)
             : readValue(values);
}

static bool readChoices(RecordReader &reader, yaml::Node *node,
                        DesignSpace &space) {
  auto *record = dyn_cast_if_present<yaml::MappingNode>(node);
  if (!record)
    return reader.fail(node, "expected keys of the machine with their values, "
                             "such as 'pe.count: [64, 128]'");
  for (yaml::KeyValueNode &entry : *record)
    if (!readChoice(reader, entry, space))
      return false;
  return true;
}

static bool readScores(RecordReader &reader, yaml::Node *node,
                       size_t numPrograms, std::vector<double> &scores) {
  auto readScore = [&](yaml::Node *item) {
    return reader.readField(
        item, number("scores", Required, scores.emplace_back(), -1e15, 1e15));
  };
  if (!reader.readSequence(node, "a score", kMaxValues, readScore))
    return false;
  return scores.size() == numPrograms ||
         reader.fail(node, "there are " + Twine(scores.size()) +
                               " scores for " + Twine(numPrograms) +
                               " programs; give one for each, in order");
}

Expected<DesignSpace> mdhc::parseDesignSpace(StringRef yaml, StringRef fileName,
                                             const Accelerator &base,
                                             size_t numPrograms) {
  RecordReader reader(yaml, fileName);
  DesignSpace space{.base = base};
  auto limit = [](StringRef key, double &member) {
    return number(key, Optional, member, 0, 1e15);
  };
  RecordReader::Section sections[] = {
      reader.getVersionSection(),
      {"vary",
       [&](yaml::Node *node) { return readChoices(reader, node, space); },
       Optional},
      {"limits",
       [&](yaml::Node *node) {
         return reader.readRecord(
             node, "a list of limits",
             {limit("seconds", space.limits.seconds),
              limit("joules", space.limits.joules),
              limit("watts", space.limits.watts),
              limit("area_um2", space.limits.squareMicrons)});
       },
       Optional},
      {"scores",
       [&](yaml::Node *node) {
         return readScores(reader, node, numPrograms, space.scores);
       },
       Optional}};
  Fields fields = {choice("objective", Optional, space.objective,
                          {"edp", "time", "energy", "area", "power"}),
                   number("designs", Optional, space.maxDesigns, 1, 65536)};
  if (reader.readRecord(reader.getRoot(), "a space", fields, sections))
    return space;
  return reader.getError();
}
