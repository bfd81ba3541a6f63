//! Decides whether a runtime takes an op, by the rules in its target file.

mod evaluate;
mod explain;
mod lift;
#[cfg(test)]
mod tests;
mod whole;

use opsplit_costs::Refusal;
use opsplit_graph::{Class, OpKind, OpView};
use opsplit_targets::support::{self, Condition, OpSupport, Rule, Support, TypeName, Unlisted};
use opsplit_targets::unknown;
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use self::evaluate::Scope;
pub use self::lift::Lift;
use crate::kinds::Mistake;

/// A runtime's support rules, ready to be asked about ops.
#[derive(Debug)]
pub(crate) struct Rules<'a> {
    ops: FxHashMap<&'a str, Verdict<'a>>,
    kinds: FxHashMap<OpKind, Verdict<'a>>,
    unlisted: Verdict<'a>,
    /// By op type.
    model: FxHashMap<&'a str, Named<'a>>,
}

/// The rules that an op must meet, or `None` if it is refused outright.
type Verdict<'a> = Option<Vec<Named<'a>>>;

#[derive(Clone, Copy, Debug)]
struct Named<'a> {
    /// The table that the rule is written in: `all`, or a section and a name in it.
    table: (&'static str, Option<&'a str>),
    name: &'a str,
    /// `None` never holds.
    condition: Option<&'a Condition>,
}

impl Default for Rules<'_> {
    /// Takes every known op.
    fn default() -> Self {
        Self {
            ops: FxHashMap::default(),
            kinds: FxHashMap::default(),
            unlisted: Some(Vec::new()),
            model: FxHashMap::default(),
        }
    }
}

impl<'a> Rules<'a> {
    /// Fails if an op uses a group that does not exist.
    pub fn new(support: &'a Support) -> Result<Self, Mistake> {
        let mut all = Vec::new();
        overlay(&mut all, ("all", None), &support.all);
        let resolve = |section, name: &'a str, entry: &'a OpSupport| match entry {
            OpSupport::Switch(accepted) => Ok(accepted.then(|| all.clone())),
            OpSupport::When { groups, rules } => {
                let mut named = all.clone();
                for group in groups {
                    let rules = support.groups.get(group).ok_or_else(|| {
                        let choices = support.groups.keys().map(String::as_str);
                        Mistake::new(unknown("group", group, choices)).under("use").under(name).under(section)
                    })?;
                    overlay(&mut named, ("groups", Some(group)), rules);
                }
                overlay(&mut named, (section, Some(name)), rules);
                Ok::<_, Mistake>(Some(named))
            }
        };
        let ops =
            support.ops.iter().map(|(op, entry)| Ok((op.as_str(), resolve("ops", op.as_str(), entry)?)));
        let kinds =
            (support.kinds.iter()).map(|(kind, entry)| Ok((kind.0, resolve("kinds", kind.0.into(), entry)?)));
        Ok(Self {
            ops: ops.collect::<Result<_, Mistake>>()?,
            kinds: kinds.collect::<Result<_, Mistake>>()?,
            unlisted: (support.unlisted == Unlisted::Accept).then(|| all.clone()),
            model: (support.model.iter())
                .filter_map(|(op, rule)| Some((op.as_str(), Named::new(("model", None), op.as_str(), rule)?)))
                .collect(),
        })
    }

    /// The first rule that the op breaks, in words.
    pub fn check(&self, op: OpView) -> Result<(), Refusal> {
        let composite = composite_name(op);
        let type_name = op.op().type_name.as_str();
        // Every runtime inlines a plain call, so only the ops behind it count.
        if op.kind() == OpKind::Call && composite.is_none() {
            return Ok(());
        }
        let verdict = (composite.as_deref().and_then(|name| self.ops.get(name)))
            .or_else(|| self.ops.get(type_name))
            .or_else(|| self.ops.get(TypeName::ANY_CUSTOM).filter(|_| type_name.starts_with("CUSTOM:")))
            .or_else(|| self.kinds.get(&op.kind()))
            .or_else(|| (op.kind().class() != Class::Unknown).then_some(&self.unlisted));
        let Some(verdict) = verdict else {
            return Err(Refusal("opsplit does not know this op, so it stays on the host".into()));
        };
        let Some(rules) = verdict else {
            let name = composite.as_deref().unwrap_or(type_name);
            return Err(Refusal(format_smolstr!("{name} is not among the supported ops")));
        };
        rules.iter().try_for_each(|rule| rule.check(op))?;
        self.check_for_model(op)
    }
}

impl<'a> Named<'a> {
    /// `None` for a rule that always holds.
    fn new(table: (&'static str, Option<&'a str>), name: &'a str, rule: &'a Rule) -> Option<Self> {
        match rule {
            Rule::Switch(true) => None,
            Rule::Switch(false) => Some(Self { table, name, condition: None }),
            Rule::Holds(condition) => Some(Self { table, name, condition: Some(condition) }),
        }
    }

    fn check(&self, op: OpView) -> Result<(), Refusal> {
        let reason = match self.condition {
            None => "it is ruled out".to_owned(),
            Some(condition) => match breach(condition, op) {
                Some(scope) => explain::failure(&scope, &condition.test),
                None => return Ok(()),
            },
        };
        Err(Refusal(match self.table {
            (section, Some(table)) => format_smolstr!("{reason} (rule {section}.{table}.{})", self.name),
            (section, None) => format_smolstr!("{reason} (rule {section}.{})", self.name),
        }))
    }
}

/// Whether an op meets a rule that stands alone.
pub(crate) fn holds(rule: &Rule, op: OpView) -> bool {
    match rule {
        Rule::Switch(holds) => *holds,
        Rule::Holds(condition) => breach(condition, op).is_none(),
    }
}

/// The first operand, if any, of which a condition is decidedly false.
fn breach<'a>(condition: &Condition, op: OpView<'a>) -> Option<Scope<'a>> {
    Scope::each(op, condition.each).find(|scope| scope.holds(&condition.test) == Some(false))
}

/// Adds a table's rules in place of those with the same names.
fn overlay<'a>(
    named: &mut Vec<Named<'a>>,
    table: (&'static str, Option<&'a str>),
    rules: &'a support::Rules,
) {
    named.retain(|inherited| !rules.contains_key(inherited.name));
    named.extend(rules.iter().filter_map(|(name, rule)| Named::new(table, name, rule)));
}

/// A composite goes by its type and its own name, as in `STABLEHLO_COMPOSITE:odml.rms_norm`.
fn composite_name(op: OpView) -> Option<SmolStr> {
    let name = (op.kind() == OpKind::Call).then(|| op.attr_text("name"))??;
    Some(format_smolstr!("{}:{name}", op.op().type_name))
}
