//! The least change to a runtime's support rules that makes it take ops which it refuses.

use std::collections::{BTreeMap, BTreeSet};

use opsplit_graph::OpView;
use opsplit_targets::support::condition::{Flag, Test};
use opsplit_targets::support::{OpSupport, Rule, Support, TypeName};

use super::{Named, Rules, breach, composite_name, overlay};

/// An entry of `ops` that accepts its op, with some rules lifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lift {
    pub entry: TypeName,
    pub rules: BTreeSet<String>,
}

impl Lift {
    /// The lifts that win these ops, by op type. Those that are accepted already stay so.
    ///
    /// A rule for the whole model, or one that demands fixed shapes, is never lifted: the remedy is in the model.
    pub fn for_ops<'a>(
        support: &Support,
        ops: impl Iterator<Item = OpView<'a>>,
    ) -> BTreeMap<&'a str, Vec<Self>> {
        let Ok(rules) = Rules::new(support) else { return BTreeMap::new() };
        let mut all = Vec::new();
        overlay(&mut all, ("all", None), &support.all);

        let mut entries = BTreeMap::<_, (BTreeSet<&str>, bool)>::new();
        for op in ops {
            let type_name = &op.op().type_name;
            let entry = composite_name(op).unwrap_or_else(|| type_name.clone());
            // A new entry hides that of the op's kind.
            let in_force = rules.ops.get(entry.as_str()).and_then(Option::as_ref).unwrap_or(&all);
            let is_broken = |rule: &&Named| rule.condition.is_none_or(|test| breach(test, op).is_some());
            let broken: Vec<_> = in_force.iter().filter(is_broken).collect();
            if !broken.iter().any(|rule| rule.demands_fixed_shapes()) && rules.check_for_model(op).is_ok() {
                let (lifted, wins_any) = entries.entry((type_name.as_str(), entry)).or_default();
                lifted.extend(broken.iter().map(|rule| rule.name));
                *wins_any = *wins_any || rules.check(op).is_err();
            }
        }

        let mut lifts = BTreeMap::<_, Vec<_>>::new();
        for ((type_name, entry), (lifted, wins_any)) in entries {
            if let (true, Ok(entry)) = (wins_any, TypeName::try_from(entry.to_string())) {
                let rules = lifted.into_iter().map(str::to_owned).collect();
                lifts.entry(type_name).or_default().push(Self { entry, rules });
            }
        }
        lifts
    }

    pub fn apply(&self, support: &mut Support) {
        let (groups, mut rules) = match support.ops.remove(&self.entry) {
            Some(OpSupport::When { groups, rules }) => (groups, rules),
            _ => Default::default(),
        };
        rules.extend(self.rules.iter().map(|name| (name.clone(), Rule::Switch(true))));
        support.ops.insert(self.entry.clone(), OpSupport::When { groups, rules });
    }
}

impl Named<'_> {
    fn demands_fixed_shapes(&self) -> bool {
        self.condition.is_some_and(|condition| matches!(condition.test, Test::Is(_, Flag::Static)))
    }
}
