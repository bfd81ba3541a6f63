//! Decides how each attribute prints: as the source text spelled it if it still has that value, or else anew.

use std::fmt::{Display, from_fn};

use opsplit_graph::{Attr, Data};
use smol_str::SmolStr;

use super::literal::{MAX_SMALL_ELEMENTS, constant, float, identifier, joined, quoted, value_type};
use crate::error::Result;
use crate::mlir::attribute::Fields;
use crate::mlir::cursor::Cursor;
use crate::mlir::dialect::{self, Family};
use crate::mlir::source::{Kind, Piece};
use crate::tensor::element_count;

pub(super) type Spelled<'a> = Box<dyn Display + 'a>;
pub(super) type Member<'a> = (&'a str, &'a Attr);

/// An entry of a dictionary in the source text.
pub(super) struct SourceEntry<'a> {
    pub name: SmolStr,
    /// `None` for a name alone.
    value: Option<&'a str>,
    /// What it reads as.
    fields: Fields,
    pub is_property: bool,
}

#[derive(Default)]
pub(super) struct Dictionary<'a>(Vec<(SmolStr, Option<Spelled<'a>>)>);

impl<'a> Dictionary<'a> {
    pub fn push(&mut self, name: &str, value: impl Display + 'a) {
        self.0.push((name.into(), Some(Box::new(value))));
    }

    pub fn push_unit(&mut self, name: &str) {
        self.0.push((name.into(), None));
    }

    pub fn copy(&mut self, entry: &SourceEntry<'a>) {
        self.0.push((entry.name.clone(), entry.value.map(|text| Box::new(text) as Spelled)));
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In MLIR's order. Of entries with one name, the first stays.
    pub fn sorted(mut self) -> impl Display {
        self.0.retain(|(name, _)| !name.is_empty());
        self.0.sort_by(|a, b| a.0.cmp(&b.0));
        self.0.dedup_by(|a, b| a.0 == b.0);
        from_fn(move |f| {
            let entries = self.0.iter().map(|(name, value)| {
                from_fn(move |f| match value {
                    Some(value) => write!(f, "{} = {value}", identifier(name)),
                    None => identifier(name).fmt(f),
                })
            });
            write!(f, "{{{}}}", joined(entries))
        })
    }

    /// Nothing at all if there are no entries.
    pub fn after(self, lead: &'static str) -> impl Display {
        let shown = (!self.is_empty()).then(|| self.sorted());
        from_fn(move |f| shown.iter().try_for_each(|dictionary| write!(f, "{lead}{dictionary}")))
    }
}

impl<'a> Cursor<'a> {
    /// The entries among `pieces`, sorted by name.
    pub(super) fn source_entries(
        &mut self,
        pieces: &[Piece],
        op: (Family, &str),
    ) -> Result<Vec<SourceEntry<'a>>> {
        let mut entries = Vec::new();
        for Piece { kind, range } in pieces {
            let mut push = |cursor: &mut Self, name: SmolStr, has_value: bool| {
                let (start, mut fields) = (cursor.mark(), Vec::new());
                let value = if has_value { cursor.attribute()? } else { cursor.entry_value("")? };
                dialect::push_entry(op, name.clone(), value, &mut fields);
                let value = has_value.then(|| cursor.since(start));
                entries.push(SourceEntry { name, value, fields, is_property: *kind == Kind::Properties });
                Ok(())
            };
            self.at = range.start;
            match kind {
                Kind::Value => push(self, "value".into(), true)?,
                Kind::Properties | Kind::Dictionary => self.list(b"{}", |cursor| {
                    let (name, has_value) = (cursor.name()?, cursor.eat(b'='));
                    push(cursor, name, has_value)
                })?,
                _ => {}
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }
}

impl SourceEntry<'_> {
    /// Such as `{}`, of which the IR keeps no trace.
    pub fn is_hollow(&self) -> bool {
        self.fields.is_empty()
    }
}

/// The source's entry of this name, if it reads as exactly these members.
pub(super) fn unchanged<'s, 'a>(
    entries: &'s [SourceEntry<'a>],
    name: &str,
    members: &[Member],
    elide: bool,
) -> Option<&'s SourceEntry<'a>> {
    let entry = &entries[entries.binary_search_by(|entry| entry.name.as_str().cmp(name)).ok()?];
    let is_weight = |attr: &Attr| {
        matches!(attr, Attr::Tensor(tensor) if element_count(&tensor.0) > Some(MAX_SMALL_ELEMENTS))
            && entry.value.is_some_and(|text| {
                text.starts_with("dense<\"0x")
                    || text.starts_with("dense<[")
                    || text.starts_with("dense_resource")
            })
    };
    let is_same = entry.fields.iter().map(|(name, attr)| (name.as_str(), attr)).eq(members.iter().copied());
    (is_same && !(elide && members.iter().any(|(_, attr)| is_weight(attr)))).then_some(entry)
}

/// The dictionary that `outer/field` belongs to; any other name stands alone.
pub(super) fn outer_name(name: &str) -> &str {
    name.split_once('/')
        .filter(|(outer, field)| !outer.is_empty() && !field.is_empty())
        .map_or(name, |split| split.0)
}

/// Members by the MLIR attribute that holds them.
pub(super) fn grouped<'a>(
    members: impl IntoIterator<Item = Member<'a>>,
    group_of: impl Fn(&'a str) -> &'a str,
) -> Vec<(&'a str, Vec<Member<'a>>)> {
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_by_key(|member| group_of(member.0));
    members
        .chunk_by(|a, b| group_of(a.0) == group_of(b.0))
        .map(|group| (group_of(group[0].0), group.to_vec()))
        .collect()
}

pub(super) fn members(fields: &Fields) -> impl Iterator<Item = Member<'_>> {
    fields.iter().map(|(name, attr)| (name.as_str(), attr))
}

/// Adds a group in the spelling that needs no knowledge of its op.
pub(super) fn push_plain<'a>(
    dictionary: &mut Dictionary<'a>,
    name: &str,
    group: Vec<Member<'a>>,
    elide: bool,
) {
    if group.iter().any(|member| member.0 == name) {
        return group.into_iter().for_each(|(name, attr)| dictionary.push(name, plain(name, attr, elide)));
    }
    // One level is enough: deeper names keep their slashes, and read back the same.
    let mut inner = Dictionary::default();
    for (full_name, attr) in group {
        let field = &full_name[name.len() + 1..];
        inner.push(field, plain(field, attr, elide));
    }
    dictionary.push(name, inner.sorted());
}

pub(super) fn plain<'a>(name: &'a str, attr: &'a Attr, elide: bool) -> impl Display + 'a {
    let is_single = |value: &f64| f64::from(*value as f32) == *value || value.is_nan();
    from_fn(move |f| match attr {
        Attr::Int(value) => write!(f, "{value} : i64"),
        Attr::Float(value) if is_single(value) => write!(f, "{} : f32", float(*value, true)),
        Attr::Float(value) => write!(f, "{} : f64", float(*value, false)),
        Attr::Text(text) => quoted(text.as_bytes()).fmt(f),
        Attr::Bytes(bytes) => quoted(bytes).fmt(f),
        Attr::Ints(values) => write!(f, "[{}]", joined(values)),
        Attr::Floats(values) if values.is_empty() => f.write_str("array<f32>"),
        Attr::Floats(values) => {
            let (all_single, lead) =
                if values.iter().all(is_single) { (true, "f32") } else { (false, "f64") };
            write!(f, "array<{lead}: {}>", joined(values.iter().map(|&value| float(value, all_single))))
        }
        Attr::Texts(texts) => write!(f, "[{}]", joined(texts.iter().map(|text| quoted(text.as_bytes())))),
        Attr::Ref(name) => write!(f, "#opsplit.ref<{}>", quoted(name.as_bytes())),
        Attr::Tensor(tensor) => match &**tensor {
            (declared, Data::Unread) if name == "type" || name.ends_with("_intermediate") => {
                value_type(declared).fmt(f)
            }
            (declared, data) => constant(declared, data, elide).fmt(f),
        },
    })
}
