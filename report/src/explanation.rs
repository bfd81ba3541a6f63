//! A plan's verdict, refusals and advice, and why single ops are where they are.

use opsplit_plan::{Advice, Explanation, Move, Objective, OpsExplanation, RefusedOps};

use crate::Align::{Left, Right};
use crate::{Detail, layout, printable, units};

/// How many refused op types a summary shows.
const MOST_REFUSALS: usize = 8;

pub fn explanation_text(explanation: &Explanation, detail: Detail) -> String {
    let heading =
        heading(&explanation.model.name, &explanation.system, explanation.objective, explanation.plan_ms);
    let verdict = format!("  {}", printable(&explanation.verdict.text));
    layout::page([heading, verdict, refusals(explanation, detail), scaling(explanation), advice(explanation)])
}

/// The last line of a plan's summary.
pub fn headline_text(advice: &Advice) -> String {
    let (text, after) = (printable(&advice.text), units::time(advice.after_ms));
    format!("\n  {text} Without that: {after} (see `opsplit explain`).\n")
}

pub fn ops_explanation_text(explanation: &OpsExplanation) -> String {
    let heading =
        heading(&explanation.model.name, &explanation.system, explanation.objective, explanation.plan_ms);
    let ops = explanation.ops.iter().map(|op| {
        let place = match &op.device {
            Some(device) => format!("runs on {device} in {}", units::time(op.cost_ms)),
            None => "has no device".to_owned(),
        };
        let title = format!("`{}` ({}) {place}.", layout::shortened(&op.name), op.r#type);
        let reasons = op.reasons.iter().map(|reason| format!("  {}", reason.text));
        indented([title].into_iter().chain(reasons).chain(op.moves.iter().flat_map(moved)))
    });
    let hidden = explanation.selected - explanation.ops.len();
    let more = (hidden > 0).then(|| format!("  … and {hidden} more (name one to see it)"));
    let together = (!explanation.together.is_empty()).then(|| {
        let title = format!("All {} together:", units::counted(explanation.selected, "op"));
        indented([title].into_iter().chain(explanation.together.iter().flat_map(moved)))
    });
    layout::page([heading].into_iter().chain(ops).chain(more).chain(together))
}

/// Words as a POSIX shell takes them.
pub fn shell_words(words: &[String]) -> String {
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_-./:+@,=".contains(c));
    let quoted = |word: &String| match is_plain(word) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    Vec::from_iter(words.iter().map(quoted)).join(" ")
}

fn heading(model: &str, system: &str, objective: Objective, ms: f64) -> String {
    printable(&format!("{model} on {system}: {} {}", units::time(ms), unit(objective)))
}

/// What a time is for.
fn unit(objective: Objective) -> &'static str {
    if objective == Objective::Throughput { "a result" } else { "a run" }
}

fn indented(lines: impl IntoIterator<Item = String>) -> String {
    layout::lines(Vec::from_iter(lines).into_iter(), 0, Detail::Ops)
}

fn moved(moved: &Move) -> impl Iterator<Item = String> {
    let flags = (!moved.flags.is_empty()).then(|| format!("    {}", shell_words(&moved.flags)));
    [format!("  {}", moved.text)].into_iter().chain(flags)
}

fn refusals(explanation: &Explanation, detail: Detail) -> String {
    let all = &explanation.refusals;
    if all.is_empty() {
        return String::new();
    }
    let shown = detail.limit(MOST_REFUSALS);
    let is_priced = all.iter().any(|refused| refused.without_ms.is_some());
    let prices = [("strands", Right), ("without", Right)].into_iter().filter(|_| is_priced);
    let columns = [("device", Left), ("refuses", Left), ("ops", Right)].into_iter().chain(prices);
    let columns = Vec::from_iter(columns.chain([("because", Left)]));
    let rows = all.iter().take(shown).flat_map(|group| refused(group, is_priced));
    // One constraint often refuses every type.
    let rows = rows.scan(String::new(), |above, mut row| {
        let because = row.last_mut()?;
        if std::mem::replace(above, because.clone()) == *because {
            "the same".clone_into(because);
        }
        Some(row)
    });
    let table = layout::table(&columns, rows);
    let more = (all.len() > shown)
        .then(|| format!("… and {} (--all shows them)", units::counted(all.len() - shown, "more type")));
    let them = match all.iter().filter(|refused| refused.liftable).count() {
        liftable if liftable == all.len() => "them all".to_owned(),
        liftable => format!("the {} that other rules could allow", units::counted(liftable, "type")),
    };
    let total = explanation.unrefused_ms.filter(|_| all.len() > 1).map(|ms| match ms < explanation.plan_ms {
        true => {
            let stranded = units::counted(explanation.stranded.len(), "stranded op");
            let frees = if explanation.stranded.is_empty() {
                String::new()
            } else {
                format!("free {stranded}, and ")
            };
            format!("Supporting {them} would {frees}give {}.", units::time(ms))
        }
        false => format!("Supporting {them} would not make this plan faster."),
    });
    [table, indented(more.into_iter().chain(total))].join("\n").trim_end().to_owned()
}

/// A row for each constraint.
fn refused(refused: &RefusedOps, is_priced: bool) -> impl Iterator<Item = Vec<String>> {
    refused.constraints.iter().enumerate().map(move |(position, constraint)| {
        let names = [refused.device.clone(), layout::shortened(&refused.r#type)];
        let prices = match refused.without_ms {
            Some(ms) => [refused.stranded.len().to_string(), units::time(ms)],
            None => ["-", "-"].map(str::to_owned),
        };
        let won = (refused.rewritten > 0).then(|| format!("; {} won by a rewrite", refused.rewritten));
        let (names, prices, won) = if position == 0 { (names, prices, won) } else { Default::default() };
        let cells = names
            .into_iter()
            .chain([constraint.ops.to_string()])
            .chain(prices.into_iter().filter(|_| is_priced));
        cells.chain([constraint.text.clone() + &won.unwrap_or_default()]).collect()
    })
}

fn scaling(explanation: &Explanation) -> String {
    if explanation.scaling.is_empty() {
        return String::new();
    }
    let rows = explanation.scaling.iter().map(|row| {
        let counts = [row.accelerators, row.used].map(|count| count.to_string());
        counts.into_iter().chain([units::time(row.ms), units::bytes(row.streamed_bytes)]).collect()
    });
    let columns = ["accelerators", "used", unit(explanation.objective), "weights streamed"];
    layout::table(&columns.map(|heading| (heading, Right)), rows)
}

fn advice(explanation: &Explanation) -> String {
    if explanation.advice.is_empty() {
        return "  No change that was tried saves enough to advise it.".to_owned();
    }
    let each = (1..).zip(&explanation.advice).flat_map(|(rank, advice): (usize, _)| {
        let [saved, before, after] = [advice.saved_ms, advice.before_ms, advice.after_ms].map(units::time);
        let caveat = advice.caveat.as_ref().map(|caveat| format!(" {caveat}")).unwrap_or_default();
        let flags = (!advice.flags.is_empty()).then(|| format!("    {}", shell_words(&advice.flags)));
        [
            format!("{rank:>2}. {}", advice.text),
            format!("    Saves {saved}, from {before} to {after}.{caveat}"),
        ]
        .into_iter()
        .chain(flags)
    });
    indented(["Advice, each planned alone:".to_owned()].into_iter().chain(each))
}
