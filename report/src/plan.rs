//! A plan at a glance: the verdict, the functions, and what kept ops off a device.

use opsplit_plan::{Body, Bound, OpState, Partition, Plan, PlannedOp, Transfer, Usage};

use crate::Align::{Left, Right};
use crate::findings::{self, Standing};
use crate::{Detail, layout, schedule, units};

pub fn plan_text(plan: &Plan, detail: Detail) -> String {
    let heading = layout::heading(&plan.model, plan.ops.len());
    let mut sections = vec![
        format!("{heading}, on {}", layout::printable(&plan.system)),
        verdict(plan),
        layout::lines(findings::confidence(plan).into_iter(), 0, Detail::Ops),
        functions(&plan.partitions, &plan.transfers, detail),
    ];
    sections.extend([schedule::tasks(plan, detail), schedule::memory(plan)]);
    sections.extend(bodies(plan, detail));
    if detail == Detail::Ops {
        sections.push(ops(plan));
    }
    sections.extend([
        layout::lines(findings::rewrites(plan).into_iter(), 7, detail),
        layout::lines(findings::limits(plan), 0, Detail::Ops),
        layout::lines(findings::refusals(plan), 6, detail),
        layout::assumptions(&plan.assumptions, detail),
    ]);
    layout::page(sections)
}

fn verdict(plan: &Plan) -> String {
    let rows = findings::standings(plan).into_iter().map(|Standing { title, ms, remark, .. }| {
        vec![title, ms.map_or("-".to_owned(), units::time), remark]
    });
    layout::table(&[("", Left), ("", Right), ("", Left)], rows)
}

fn functions(partitions: &[Partition], transfers: &[Transfer], detail: Detail) -> String {
    // The last slot collects the copies that bring results back to the host.
    let mut copies = vec![(0.0, 0_u64); partitions.len() + 1];
    for transfer in transfers {
        let (ms, bytes) = &mut copies[transfer.before.unwrap_or(partitions.len())];
        *ms += transfer.cost_ms;
        *bytes = bytes.saturating_add(transfer.bytes);
    }
    let row = |mut cells: Vec<String>, (ms, bytes): (f64, u64)| {
        if ms > 0.0 {
            cells.extend([units::time(ms), units::bytes(bytes)]);
        }
        cells
    };

    let shown = detail.limit(12);
    let mut rows: Vec<_> = (partitions.iter().zip(&copies).take(shown))
        .map(|(part, &copied)| {
            let [compute, launch] = [part.cost_ms - part.launch_ms, part.launch_ms].map(units::time);
            row(
                vec![part.name.clone(), part.device.clone(), part.ops.len().to_string(), compute, launch],
                copied,
            )
        })
        .collect();
    let more = layout::more(partitions.len(), shown);
    if let (None, Some(last)) = (&more, transfers.iter().find(|transfer| transfer.before.is_none())) {
        let cells = ["results", &last.to, "", "", ""].map(str::to_owned).to_vec();
        rows.push(row(cells, copies[partitions.len()]));
    }
    let columns =
        [("function", Left), ("device", Left), ("ops", Right), ("compute", Right), ("launch", Right)];
    let table = layout::table(&[&columns[..], &[("copies in", Right), ("bytes", Right)]].concat(), rows);
    table + &more.map(|line| format!("\n  {line}")).unwrap_or_default()
}

/// A summary shows the bodies that leave the host, and only counts the rest.
fn bodies(plan: &Plan, detail: Detail) -> Vec<String> {
    let host = &plan.devices[0].name;
    let (shown, hidden): (Vec<&Body>, Vec<&Body>) = (plan.bodies.iter())
        .partition(|body| detail == Detail::Ops || body.partitions.iter().any(|part| &part.device != host));
    let mut sections: Vec<_> = (shown.iter().take(detail.limit(4)))
        .map(|body| {
            let name = layout::printable(&layout::shortened(&body.name));
            let table = functions(&body.partitions, &body.transfers, detail);
            format!("  Inside {name}, per run ({} in all):\n{table}", body.runs)
        })
        .collect();
    let on_host = (!hidden.is_empty()).then(|| {
        format!("{} wholly on the {host} (--ops shows all).", units::counted(hidden.len(), "inner graph"))
    });
    let notes: Vec<_> = layout::more(shown.len(), detail.limit(4)).into_iter().chain(on_host).collect();
    sections.push(layout::lines(notes.into_iter(), 2, detail));
    sections
}

fn ops(plan: &Plan) -> String {
    let mut columns = vec![("op", Left), ("type", Left), ("name", Left), ("device", Left)];
    columns.extend(plan.devices.iter().map(|device| (device.name.as_str(), Right)));
    let counts_cycles = plan.ops.iter().any(|op| op.usage.is_some());
    if counts_cycles {
        columns.extend([("cycles", Right), ("used", Right), ("padding", Right), ("bound", Left)]);
    }
    columns.push(("", Left));
    let rows = plan.ops.iter().map(|op| {
        let place = format!("{}:{}", op.graph, op.index);
        let mut row = vec![place, op.r#type.clone(), layout::shortened(&op.name)];
        match op.state {
            OpState::Folded => row.push("(folded)".to_owned()),
            OpState::Unreached => row.push("(unreached)".to_owned()),
            OpState::Runs => {
                row.extend(op.device.clone());
                let times = plan.devices.iter().map(|device| op.cost_ms.get(&device.name).copied().flatten());
                row.extend(times.map(|ms| ms.map_or("-".to_owned(), units::time)));
                if counts_cycles {
                    row.extend(op.usage.map(usage).unwrap_or_default());
                }
                row.push(remarks(plan, op));
            }
        }
        row
    });
    layout::table(&columns, rows)
}

fn usage(Usage { cycles, utilisation, padding_waste, bound }: Usage) -> [String; 4] {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    match bound {
        Bound::Fused => [String::new(), String::new(), String::new(), bound.to_string()],
        _ => [cycles.to_string(), percent(utilisation), percent(padding_waste), bound.to_string()],
    }
}

fn remarks(plan: &Plan, op: &PlannedOp) -> String {
    let pinned = op.pinned.then(|| "pinned".to_owned());
    let first = op.fused_with.and_then(|position| plan.ops.get(position));
    let fused = first.map(|first| format!("fused with {}:{}", first.graph, first.index));
    let refused = op.refused.iter().map(|(device, constraint)| format!("{device}: {constraint}"));
    let rewritten =
        op.needs_rewrites.iter().map(|(device, names)| format!("{device}: by {}", names.join(" + ")));
    pinned.into_iter().chain(fused).chain(rewritten).chain(refused).collect::<Vec<_>>().join("; ")
}
