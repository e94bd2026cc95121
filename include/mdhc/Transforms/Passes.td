//===- Passes.td - Passes that decide how mdh ops run ------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def SchedulePass : Pass<"mdh-schedule"> {
  let summary = "Give each mdh.hom a legal mapping for a machine";
  let description = [{
    Attaches a `mapping.plan` to each op. `schedule` says where it comes from:

    | Value | Mapping |
    |---|---|
    | `auto` | The op's own if it has one, else the tuning database's, else the model's. |
    | `model` | The best that the cost model finds. Nothing is measured, so the same op and machine always get the same one. |
    | `naive` | One point after another. |
    | `random:SEED` | Drawn from all legal mappings. |
    | a file | Ops take, in order, the next mapping whose names fit them, or the last such again. Ops that none fits are treated as for `auto`. |

    Sizes that a mapping leaves open are filled in by the cost model. On a tensor
    machine, a remark names each op that runs on the host.

    Where the model or a seed chooses, it also chooses `fuse` directives. An op
    that is then only computed in the tiles of others gets no plan of its own.

    A mapping that is illegal on the machine is an error that gives the reason
    and a remedy.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"",
           "The machine to schedule for">,
    Option<"threads", "threads", "int64_t", "0",
           "The number of threads, or 0 for all of the machine's">,
    Option<"schedule", "schedule", "std::string", "\"auto\"",
           "auto, model, naive, random:SEED or a file of mappings">
  ];
  let dependentDialects = ["::mdhc::mapping::MappingDialect"];
}

def PrintCostPass : Pass<"mdh-print-cost"> {
  let summary = "Print what the cost model predicts for each mdh.hom";
  let description = [{
    Prints on standard error, for each op: its mapping and class, the bytes of
    each operand in each memory, the limits on its speed, its time and energy,
    and its bottleneck. The IR is left as it is.

    A fused producer is listed before its consumer, with all that it recomputes.
    An op without a mapping is costed with the one that the model would choose.
    A mapping that is illegal on the machine is an error.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"",
           "The machine to predict for">,
    Option<"threads", "threads", "int64_t", "0",
           "The number of threads, or 0 for all of the machine's">
  ];
  let dependentDialects = ["::mdhc::mapping::MappingDialect"];
}
