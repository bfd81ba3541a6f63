//! The rules that reach beyond one op: those that decide a whole model, and composites that have a kernel.

use opsplit_costs::Refusal;
use opsplit_graph::{Analysis, InstanceId, Model, OpView, SecondaryMap};
use smol_str::format_smolstr;

use super::{Rules, composite_name};

impl Rules<'_> {
    /// Why the runtime takes nothing of this model as one file.
    pub fn veto(&self, model: &Model, analysis: &Analysis) -> Option<Refusal> {
        if self.model.is_empty() {
            return None;
        }
        analysis.instances[analysis.main].views(model).find_map(|op| {
            let (Refusal(reason), op) = (self.check_for_model(op).err()?, op.op());
            Some(Refusal(format_smolstr!(
                "{} `{}` keeps the whole model off it, short of --form split: {reason}",
                op.type_name,
                op.name
            )))
        })
    }

    pub(super) fn check_for_model(&self, op: OpView) -> Result<(), Refusal> {
        self.model.get(op.op().type_name.as_str()).map_or(Ok(()), |rule| rule.check(op))
    }

    /// By instance: whether only composites that have a kernel run it. Its ops then need no kernels of their own.
    pub fn inside_kernels(&self, model: &Model, analysis: &Analysis) -> SecondaryMap<InstanceId, bool> {
        let has_kernel = |op| {
            composite_name(op).is_some_and(|name| self.ops.contains_key(name.as_str()))
                && self.check(op).is_ok()
        };
        let (mut inside, mut is_needed) = (SecondaryMap::new(), SecondaryMap::<InstanceId, bool>::new());
        // Callers come first.
        for (id, instance) in analysis.instances.iter().rev() {
            for (op, runs) in instance.runs.iter() {
                for body in runs.instances() {
                    is_needed[body] |= !(inside[id] || has_kernel(instance.view(model, op)));
                    inside[body] = !is_needed[body];
                }
            }
        }
        inside
    }
}
