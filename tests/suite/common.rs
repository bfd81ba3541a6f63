//! Hand-made cost tables, and the rules that every plan must follow.

use std::collections::HashSet;

use opsplit::costs::{
    Bottleneck, CostTable, DeviceCosts, Estimate, InstanceCosts, Link, Refusal, Source, Time, Unaided,
};
use opsplit::graph::{EntityRef, FuncId, Model, OpId, OpView, Stage};
use opsplit::plan::{Partition, Transfer};
use opsplit::{Bindings, Plan, Request, Workload};

pub const DEVICES: [&str; 3] = ["cpu", "gpu", "tpu"];

pub fn us(microseconds: i64) -> Time {
    Time(microseconds * 1_000_000)
}

pub fn workload(model: Model) -> Workload {
    Workload::new("model", model, &Bindings::default()).unwrap()
}

/// Accelerators launch in 10 µs, and any copy takes 5 µs. `cost` gives microseconds, or `None` to refuse.
pub fn table(
    workload: &Workload,
    devices: usize,
    mut cost: impl FnMut(OpView, usize) -> Option<i64>,
) -> CostTable {
    let model = workload.model();
    let instances = workload.analysis().instances.values().map(|instance| {
        let views = || model.functions[instance.function].ops.keys().map(|op| instance.view(model, op));
        let mut estimate = |op, device| {
            let time = cost(op, device).map(us).ok_or(Refusal("it is not on the list".into()))?;
            Ok(Estimate { time, source: Source::SpecSheet, bottleneck: Bottleneck::Compute, usage: None })
        };
        InstanceCosts {
            ops: (0..devices).map(|device| views().map(|op| estimate(op, device)).collect()).collect(),
            folded: views().map(|op| op.stage() < Stage::Run).collect(),
            ..InstanceCosts::default()
        }
    });
    let device = |index: usize| DeviceCosts {
        name: DEVICES[index].to_owned(),
        runtime: "Test".to_owned(),
        launch: us(if index == 0 { 0 } else { 10 }),
        max_partitions: None,
        capacity: None,
        unaided: Unaided::LargestPartitions,
        folds_only_fixed_sizes: false,
        spread: None,
    };
    CostTable {
        system: "test".to_owned(),
        devices: (0..devices).map(device).collect(),
        links: vec![vec![Link { latency: us(5), ps_per_byte: 0.0 }; devices]; devices],
        instances: instances.collect(),
        caches: Vec::new(),
    }
}

pub fn request(policy: &str, pins: &[&str]) -> Request {
    let pins = pins.iter().map(|pin| pin.parse().unwrap()).collect();
    Request { policy: policy.parse().unwrap(), pins, ..Request::default() }
}

/// Plans, and checks the plan against the model.
pub fn place(workload: &Workload, table: &CostTable, request: &Request) -> Result<Plan, String> {
    let plan = workload.place(table, request).map_err(|error| error.to_string())?;
    assert_coherent(workload.model(), &plan);
    let totals = opsplit_partition::Placer::new(workload.model(), workload.analysis()).totals(table, request);
    assert_eq!(totals, Ok(plan.totals()));
    Ok(plan)
}

pub fn device_of<'a>(plan: &'a Plan, name: &str) -> Option<&'a str> {
    plan.ops.iter().find(|op| op.name == name).unwrap().device.as_deref()
}

#[track_caller]
pub fn assert_close(actual_ms: f64, expected_ms: f64) {
    assert!(
        (actual_ms - expected_ms).abs() <= 1e-9 * expected_ms.max(1e-3),
        "{actual_ms} ms, not {expected_ms}"
    );
}

pub fn assert_coherent(model: &Model, plan: &Plan) {
    let copies: f64 = plan.transfers.iter().map(|transfer| transfer.cost_ms).sum();
    assert_close(plan.partitions.iter().map(|part| part.cost_ms).sum::<f64>() + copies, plan.predicted_ms);
    assert!(plan.lower_bound_ms <= plan.predicted_ms && plan.compute_ms <= plan.predicted_ms);

    let first = plan.ops.iter().position(|op| op.graph == plan.model.graph).unwrap_or(0);
    assert_runs(model, plan, plan.model.graph, first, &plan.partitions, &plan.transfers);
    for body in &plan.bodies {
        assert_runs(model, plan, body.graph, 0, &body.partitions, &body.transfers);
    }
    let names = plan.partitions.iter().chain(plan.bodies.iter().flat_map(|body| &body.partitions));
    let names: Vec<_> = names.map(|part| &part.name).collect();
    assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
}

/// Runs a graph's functions in order, as a scheduler would, with only the tensors and copies that they list.
fn assert_runs(
    model: &Model,
    plan: &Plan,
    graph: usize,
    first: usize,
    partitions: &[Partition],
    transfers: &[Transfer],
) {
    let function = &model.functions[FuncId::new(graph)];
    let name = |value| function.values[value].name.as_str();
    let host = plan.devices[0].name.as_str();
    let stored: Vec<_> = plan.ops.iter().filter(|op| op.graph == graph).collect();
    let placed =
        || partitions.iter().flat_map(|part| &part.ops).map(|op| &function.ops[OpId::new(op - first)]);
    let computed: HashSet<&str> = placed().flat_map(|op| op.writes()).map(name).collect();
    assert!(stored.is_empty() || stored.iter().filter(|op| op.device.is_some()).count() == placed().count());

    let arguments = function.inputs.iter().chain(&function.captures);
    let mut held: HashSet<(&str, &str)> = arguments.map(|&value| (name(value), host)).collect();
    for step in (0..partitions.len()).map(Some).chain([None]) {
        for transfer in transfers.iter().filter(|transfer| transfer.before == step) {
            assert!(held.contains(&(&transfer.tensor, &transfer.from)), "{transfer:?} has no source");
            assert!(held.insert((&transfer.tensor, &transfer.to)), "{transfer:?} is not needed");
        }
        let Some(part) = step.map(|step| &partitions[step]) else { break };
        let mut local: HashSet<&str> = part.inputs.iter().map(String::as_str).collect();
        assert!(local.iter().all(|&input| held.contains(&(input, &part.device))), "{part:?} lacks an input");
        let mut cost_ms = part.launch_ms;
        for index in part.ops.iter().map(|op| op - first) {
            let op = &function.ops[OpId::new(index)];
            assert!(
                op.reads().map(name).all(|read| local.contains(read) || !computed.contains(read)),
                "{op:?}"
            );
            local.extend(op.writes().map(name));
            if let Some(planned) = stored.get(index) {
                assert_eq!(planned.device.as_ref(), Some(&part.device));
                cost_ms += planned.cost_ms[&part.device].unwrap();
            }
        }
        if !stored.is_empty() {
            assert_close(cost_ms, part.cost_ms);
        }
        assert!(part.outputs.iter().all(|output| local.contains(output.as_str())));
        held.extend(part.outputs.iter().map(|output| (output.as_str(), part.device.as_str())));
    }
    let results =
        function.outputs.iter().map(|&value| name(value)).filter(|result| computed.contains(result));
    results.for_each(|result| assert!(held.contains(&(result, host)), "{result} does not reach the host"));
}
