//===- MachineTest.cpp - Machine files, built-ins and detection -----------===//

#include "mdhc/Machine/Catalog.h"
#include "mdhc/Machine/Host.h"
#include "mdhc/Machine/Measurements.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fstream>
#include <gtest/gtest.h>
#include <random>

using namespace mdhc;

namespace {

const std::string kSmall = R"(version: 1
name: small
triple: x86_64-unknown-linux-gnu
cpu: haswell
features: +avx2
vector: {bits: 256, registers: 16}
levels:
  - {name: core, kind: thread, count: 2}
  - {name: lane, kind: lane, count: 32}
memories:
  - {name: registers, kind: registers, capacity: 512, bytes_per_cycle: 96}
  - {name: l1, kind: cache, capacity: 1.5 KiB, per: core, bytes_per_cycle: 64}
  - {name: memory, kind: main, capacity: 1GiB, bytes_per_cycle: 0.1}
)";

std::string getError(llvm::Expected<Machine> machine) {
  return machine ? "no error" : llvm::toString(machine.takeError());
}

Machine get(llvm::Expected<Machine> machine) {
  if (machine)
    return *machine;
  ADD_FAILURE() << llvm::toString(machine.takeError());
  return llvm::cantFail(resolveMachine("cpu"));
}

/// A folder that stands for the root of a Linux system.
class FakeHost : public testing::Test {
protected:
  void SetUp() override {
    llvm::SmallString<64> root;
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("mdhc-host", root));
    facts = {"x86_64-pc-linux-gnu",
             "znver3",
             {{"avx2", true}, {"avx512f", false}, {"fma", true}},
             {0, 1, 2, 3, 4, 5, 6, 7},
             "",
             root.str().str()};
  }
  void TearDown() override {
    EXPECT_FALSE(llvm::sys::fs::remove_directories(facts.root));
  }

  void write(const std::string &file, const std::string &text) {
    std::string path = facts.root + file;
    ASSERT_FALSE(
        llvm::sys::fs::create_directories(llvm::sys::path::parent_path(path)));
    std::ofstream(path) << text << '\n';
  }
  void addCache(int index, int level, const std::string &type,
                const std::string &size, const std::string &sharers) {
    std::string folder =
        "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    write(folder + "/level", std::to_string(level));
    write(folder + "/type", type);
    write(folder + "/size", size);
    write(folder + "/shared_cpu_list", sharers);
    write(folder + "/ways_of_associativity", "12");
  }
  /// Makes processors n and n + 4 the two threads of one core.
  void addSiblings() {
    for (int n = 0; n < 8; ++n)
      write("/sys/devices/system/cpu/cpu" + std::to_string(n) +
                "/topology/thread_siblings_list",
            std::to_string(n % 4) + "," + std::to_string(n % 4 + 4));
  }
  int64_t getNumThreads() { return describeHost(facts).getNumThreads(); }

  HostFacts facts;
};

} // namespace

TEST(MachineFile, ReadsValuesAndUnits) {
  Machine machine = get(parseMachine(kSmall, "small.yaml"));
  EXPECT_EQ(machine.getNumThreads(), 2);
  EXPECT_EQ(machine.findLevel("lane")->kind, UnitLevel::Kind::Lane);
  EXPECT_EQ(machine.findMemory("l1")->capacityBytes, 1536);
  EXPECT_EQ(machine.findMemory("l1")->per, "core");
  EXPECT_EQ(machine.findMemory("memory")->capacityBytes, 1 << 30);
  EXPECT_EQ(machine.findMemory("memory")->bytesPerCycle, 0.1);
  EXPECT_EQ(machine.findMemory("l2"), nullptr);
}

TEST(MachineFile, ReadsAndWritesOptionalKeys) {
  EXPECT_EQ(get(parseMachine(kSmall, "small.yaml")).tlb.entries, 0);
  std::string text = kSmall +
                     "idle_watts: 0.3\n"
                     "tlb: {entries: 64, page_bytes: 16384, miss_cycles: 9}\n";
  text.insert(
      text.find("registers: 16"),
      "shuffles_per_cycle: 2, scalar_per_cycle: 5, gathered_per_cycle: 0.7, "
      "scattered_per_cycle: 0.2, reorder_window: 0, joules_per_instruction: "
      "7e-11, "
      "joules_per_operation: 1.2345678901234e-12, ");
  text.insert(
      text.find("per: core"),
      "usable: 1 KiB, written_bytes_per_cycle: 24, joules_per_byte: 6e-13, ");
  Machine machine =
      get(parseMachine(toYAML(get(parseMachine(text, "a"))), "b"));
  const VectorUnit &unit = machine.vector;
  const Memory &cache = *machine.findMemory("l1");
  EXPECT_EQ((std::vector{machine.idleWatts, machine.tlb.missCycles,
                         unit.shufflesPerCycle, unit.scalarPerCycle,
                         unit.gatheredPerCycle, unit.scatteredPerCycle,
                         unit.joulesPerInstruction, unit.joulesPerOperation,
                         cache.writtenBytesPerCycle, cache.joulesPerByte}),
            (std::vector<double>{0.3, 9, 2, 5, 0.7, 0.2, 7e-11,
                                 1.2345678901234e-12, 24, 6e-13}));
  EXPECT_EQ((std::vector{machine.tlb.entries, machine.tlb.pageBytes,
                         unit.reorderWindow, cache.usableBytes}),
            (std::vector<int64_t>{64, 16384, 0, 1024}));
}

TEST(MachineFile, AcceptsByteOrderMarkAndCRLF) {
  std::string windows = "\xEF\xBB\xBF";
  for (char c : kSmall)
    windows += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(toYAML(get(parseMachine(windows, "a"))),
            toYAML(get(parseMachine(kSmall, "b"))));
}

TEST(MachineFile, RoundTrips) {
  std::vector<std::string> names = listBuiltinMachines();
  names.insert(names.end(), {"cpu", "reference"});
  for (const std::string &name : names) {
    Machine machine = get(resolveMachine(name));
    EXPECT_EQ(machine.name, name);
    Machine again = get(parseMachine(toYAML(machine), name));
    EXPECT_EQ(toYAML(again), toYAML(machine));
    EXPECT_EQ(again.backend, machine.backend);
    EXPECT_EQ(again.clockHz, machine.clockHz);
  }
}

TEST(MachineFile, LocatesMistakes) {
  struct {
    std::string from, to, error;
  } cases[] = {
      {"version: 1", "version: 2", "1:10: version 2 is newer"},
      {"version: 1", "version: x", "1:10: bad version 'x'"},
      {"version: 1\n", "", "1:1: key 'version' is missing"},
      {"name: small", "nmae: small", "2:1: unknown key 'nmae'; a machine has"},
      {"cpu: haswell", "name: twice", "4:1: key 'name' is repeated"},
      {"small", "a b", "2:7: bad value 'a b' for 'name'"},
      {"small", "[[[[", "2:8: expected a word"},
      {"x86_64-unknown", "z80-unknown", "3:9: cannot generate code for triple"},
      {"haswell", "haswel",
       "4:6: unknown cpu 'haswel' for x86_64-unknown-linux-gnu; the closest "
       "that LLVM knows is 'haswell'"},
      {"haswell", "i386", "4:6: cpu 'i386' has no 64-bit mode"},
      {"+avx2", "avx2", "5:11: feature 'avx2' does not start with + or -"},
      {"+avx2", "+avx9", "5:11: unknown feature 'avx9'"},
      {"+avx2", "-sse", "5:11: generated code needs +sse2"},
      {"bits: 256", "bits: 96",
       "6:16: bad value '96' for 'bits'; expected a power of two"},
      {"{bits: 256, registers: 16}", "256", "6:9: expected a vector unit"},
      {"count: 2", "count: 0", "8:39: bad value '0' for 'count'"},
      {"count: 2", "count: -2", "8:39: bad value '-2'"},
      {"count: 2", "count: 2.5", "8:39: bad value '2.5'"},
      {"count: 2", "count: 1e30", "8:39: bad value '1e30'"},
      {"kind: thread", "kind: warp",
       "8:24: bad value 'warp' for 'kind'; expected one of thread, lane"},
      {"kind: thread", "kind: lane", "8:24: level 'core' has lanes but"},
      {"kind: lane", "kind: thread", "9:24: the levels cannot end with 'lane'"},
      {"name: lane", "name: core", "9:12: name 'core' is taken"},
      {"count: 32", "count: 8", "9:37: level 'lane' has 8 lanes"},
      {"count: 2}", "count: 2}\n  - {name: tile, kind: thread, count: 513}",
       "9:39: the levels so far have 1026 threads"},
      {"1.5 KiB", "32 KB", "12:39: bad value '32 KB' for 'capacity'"},
      {"per: core", "per: socket",
       "12:53: unknown level 'socket'; the levels are core, lane"},
      {"kind: cache", "kind: main", "12:22: memory 'l1' is out of place"},
      {"per: core", "usable: 2 KiB",
       "12:56: more of 'l1' is usable than its capacity of 1536 B"},
      {"per: core", "joules_per_byte: 0.6", "12:65: bad value '0.6'"},
      {"features: +avx2", "tlb: {miss_cycles: 9}",
       "5:7: key 'entries' is missing"},
      {"0.1", "nan", "13:65: bad value 'nan'"},
      {"memories:", "memories: []\nx:", "10:12: the list is empty"},
      {kSmall, "", "1:1: expected a machine"},
      {kSmall, std::string(100000, '['), "1:2: expected a machine"},
  };
  for (const auto &[from, to, error] : cases) {
    std::string text = kSmall;
    text.replace(text.find(from), from.size(), to);
    std::string expected = "m.yaml:" + error;
    EXPECT_EQ(getError(parseMachine(text, "m.yaml")).substr(0, expected.size()),
              expected);
  }
}

TEST(MachineFile, DamagedFilesAreReadOrRefused) {
  const std::string noise("\0\n\t :-,[]{}&*!|>'\"#%?9\xff", 23);
  std::mt19937 random(1);
  for (int draw = 0; draw < 1000; ++draw) {
    std::string text = kSmall;
    size_t position = random() % text.size();
    text[position] = noise[random() % noise.size()];
    if (draw % 4 == 0)
      text.resize(position + 1);
    std::string error = getError(parseMachine(text, "m.yaml"));
    EXPECT_TRUE(error == "no error" || error.starts_with("m.yaml:")) << text;
  }
}

TEST(Machine, ListsTargetsForAnUnknownOne) {
  EXPECT_EQ(getError(resolveMachine("gpuu")),
            "unknown target 'gpuu'; use cpu, reference, a100, aarch64, "
            "diannao, h100, maestro, "
            "opencl-gpu, tpu-v1, vta, x86-64, x86-64-v2, x86-64-v3, x86-64-v4 "
            "or the path "
            "of a machine file");
}

TEST(Machine, ReplacesTheThreadCount) {
  EXPECT_EQ(get(resolveMachine("x86-64-v3", 1024)).getNumThreads(), 1024);
  EXPECT_EQ(getError(resolveMachine("cpu", 1025)),
            "cannot use 1025 threads; choose from 1 to 1024");
  EXPECT_EQ(getError(resolveMachine("cpu", -1)),
            "cannot use -1 threads; choose from 1 to 1024");
}

TEST(Machine, KnowsWhatRunsHere) {
  auto runs = [](const char *name) {
    return canRunOnHost(get(resolveMachine(name)));
  };
  EXPECT_TRUE(runs("cpu"));
  EXPECT_NE(runs("x86-64"), runs("aarch64"));
#ifdef __x86_64__
  EXPECT_EQ(runs("x86-64-v3"), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(runs("x86-64-v4"), __builtin_cpu_supports("avx512vl") != 0);
#endif
}

TEST_F(FakeHost, ReadsAMachineFile) {
  write("/small.yaml", kSmall);
  EXPECT_EQ(get(resolveMachine(facts.root + "/small.yaml")).name, "small");
  EXPECT_NE(getError(resolveMachine(facts.root)).find("not a regular file"),
            std::string::npos);
}

TEST_F(FakeHost, FallsBackOnTheClosestBuiltin) {
  Machine host = describeHost(facts);
  EXPECT_EQ(host.cpu, "znver3");
  EXPECT_EQ(host.features, "+avx2,+fma,-avx512f");
  EXPECT_EQ(host.vector.bits, 256);
  EXPECT_EQ(host.getNumThreads(), 8);
  EXPECT_EQ(host.findMemory("l2")->capacityBytes, 512 << 10);

  for (const char *name : {"avx512f", "avx512bw", "avx512dq", "avx512vl"})
    facts.features[name] = true;
  EXPECT_EQ(describeHost(facts).vector.bits, 512);
  facts.features.clear();
  EXPECT_EQ(describeHost(facts).vector.bits, 128);
  facts.triple = "aarch64-unknown-linux-gnu";
  EXPECT_EQ(describeHost(facts).vector.registers, 32);
}

TEST_F(FakeHost, ReadsCaches) {
  addSiblings();
  addCache(0, 1, "Instruction", "64K", "0,4");
  addCache(1, 1, "Data", "48K", "0,4");
  addCache(2, 2, "Unified", "4096K", "0-1,4-5");
  addCache(3, 3, "Unified", "24576K", "0-7");
  write("/proc/meminfo", "MemTotal:     2048 kB\nMemFree: 1 kB");
  Machine host = describeHost(facts);
  EXPECT_EQ(host.findMemory("l1")->capacityBytes, 48 << 10);
  EXPECT_EQ(host.findMemory("l1")->ways, 12);
  EXPECT_EQ(host.findMemory("l2")->capacityBytes, 2 << 20);
  EXPECT_EQ(host.findMemory("l3")->capacityBytes, 24 << 20);
  EXPECT_EQ(host.findMemory("memory")->capacityBytes, 2 << 20);
}

TEST_F(FakeHost, CountsUsableCores) {
  addSiblings();
  EXPECT_EQ(getNumThreads(), 4);
  facts.processors = {0, 1, 2, 4};
  EXPECT_EQ(getNumThreads(), 3);

  write("/proc/self/cgroup", "0::/outer/inner");
  write("/sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
  EXPECT_EQ(getNumThreads(), 3);
  write("/sys/fs/cgroup/outer/cpu.max", "150000 100000");
  EXPECT_EQ(getNumThreads(), 2);

  write("/proc/self/cgroup", "2:cpu,cpuacct:/");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(getNumThreads(), 3);
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(getNumThreads(), 1);

  facts.requestedThreads = "6,2";
  EXPECT_EQ(getNumThreads(), 6);
  EXPECT_EQ(chooseCores(facts), std::vector<unsigned>{0});
  facts.requestedThreads = "many";
  EXPECT_EQ(getNumThreads(), 1);
}

TEST_F(FakeHost, CalibrationStaysWithinMemoryLimits) {
  write("/proc/meminfo", "MemTotal: 9999999 kB\nMemAvailable: 1048576 kB");
  EXPECT_EQ(getSpareBytes(facts), 1 << 30);
  write("/proc/self/cgroup", "4:memory:/old\n0::/new");
  write("/sys/fs/cgroup/new/memory.max", "max");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "50000000");
  write("/sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 10000000");
  EXPECT_EQ(getSpareBytes(facts), 40000000);

  write("/sys/fs/cgroup/new/memory.max", "8000000");
  write("/sys/fs/cgroup/new/memory.stat", "anon 7000000\nfile 900000");
  EXPECT_EQ(getSpareBytes(facts), 1000000);
  HostFacts real = getHostFacts();
  real.root = facts.root;
  Measurements measurements = measureHost(real, describeHost(real), 0.02);
  EXPECT_EQ(measurements.sweptBytes, 0);
  EXPECT_TRUE(isDisturbed(measurements));
  EXPECT_FALSE(measurements.alone.contains({Event::Kind::ByteRead, 1}));
  EXPECT_TRUE(measurements.alone.contains({Event::Kind::Arithmetic}));
}
