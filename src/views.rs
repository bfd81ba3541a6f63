//! A plan in the forms that people look at: a web page, and an overlay for Model Explorer.

use opsplit_formats::ExplorerIds;
use opsplit_graph::{EntityRef, FuncId, OpId};
use opsplit_plan::Plan;
use opsplit_report::{NodeData, node_data, plan_html};

use crate::{Error, Scenario, Workload};

impl Scenario {
    /// The report on a plan of this scenario, as one HTML document that needs no other file. Its advice takes
    /// the plans that [`Self::explain`] makes.
    pub fn html(&self, workload: &Workload, plan: &Plan) -> Result<String, Error> {
        let anatomy = workload.anatomy(&self.system, plan)?;
        Ok(plan_html(plan, &anatomy, Some(&self.explain(workload, plan)?)))
    }
}

impl Workload {
    /// What Model Explorer lays over this model's file, once it is written as JSON.
    pub fn node_data(&self, plan: &Plan) -> Result<NodeData, Error> {
        self.check_lists_ops(plan)?;
        let ids = ExplorerIds::of(self.model());
        Ok(node_data(plan, |op| ids.node(FuncId::new(op.graph), OpId::new(op.index))))
    }
}
