//! Sets of op kinds, from their names in a target file.

use opsplit_graph::{Class, OpKind};
use strum::VariantArray;

/// A mistake in a runtime's data, with its key below the runtime's table.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub key: Vec<String>,
    pub message: String,
}

impl Mistake {
    pub fn new(message: String) -> Self {
        Self { key: Vec::new(), message }
    }

    pub fn under(mut self, key: impl ToString) -> Self {
        self.key.insert(0, key.to_string());
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Kinds([bool; OpKind::VARIANTS.len()]);

impl Kinds {
    /// A name is a kind's, or `elementwise` or `reduction` for every kind of that class.
    pub fn parse(names: &[impl AsRef<str>]) -> Result<Self, Mistake> {
        const CLASSES: [(&str, Class); 2] =
            [("elementwise", Class::Elementwise), ("reduction", Class::Reduce)];

        let mut members = [false; OpKind::VARIANTS.len()];
        for (index, name) in names.iter().map(AsRef::as_ref).enumerate() {
            if let Ok(kind) = name.parse::<OpKind>() {
                members[kind as usize] = true;
            } else if let Some(&(_, class)) =
                CLASSES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
            {
                members
                    .iter_mut()
                    .zip(OpKind::VARIANTS)
                    .for_each(|(member, kind)| *member |= kind.class() == class);
            } else {
                let known = OpKind::VARIANTS.iter().map(<&str>::from).chain(CLASSES.map(|(name, _)| name));
                return Err(Mistake::new(opsplit_targets::unknown("op kind", name, known)).under(index));
            }
        }
        Ok(Self(members))
    }

    pub fn contains(&self, kind: OpKind) -> bool {
        self.0[kind as usize]
    }
}
