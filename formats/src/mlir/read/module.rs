//! The top level of a text: modules, functions, aliases and resources.

use std::ops::Range;

use opsplit_graph::{Attr, DeclaredDim, FuncId, FunctionRole};
use smol_str::SmolStr;

use super::Parser;
use super::location::Target;
use crate::error::{Error, Result};
use crate::mlir::attribute::Fields;
use crate::mlir::dialect::{DIMS, LIBRARY};
use crate::mlir::source::{Kind, Piece};

pub(super) struct Symbol {
    pub name: SmolStr,
    pub function: FuncId,
    pub is_private: bool,
    /// What the function's signature calls each input.
    pub input_aliases: Vec<(usize, SmolStr)>,
    pub at: usize,
}

/// What is known about a function apart from its body.
#[derive(Default)]
struct Header {
    name: SmolStr,
    visibility: Range<usize>,
    attrs: Fields,
    input_attrs: Vec<(usize, Fields)>,
    pieces: Vec<Piece>,
}

impl Parser<'_> {
    pub(super) fn top_level(&mut self) -> Result<()> {
        loop {
            let (first, start) = (self.cursor.peek(), self.cursor.at);
            let kind = match first {
                _ if self.cursor.rest().is_empty() => return Ok(()),
                b'#' | b'!' => self.alias(first).map(|()| Kind::Alias)?,
                b'{' if self.cursor.rest().starts_with(b"{-#") => {
                    self.cursor.skip_group().map(|()| Kind::Resources)?
                }
                _ if self.cursor.eat_token("module") || self.cursor.eat_token("builtin.module") => {
                    self.custom_module()?;
                    continue;
                }
                _ if self.cursor.eat_token("\"builtin.module\"") => {
                    self.generic_module()?;
                    continue;
                }
                _ => {
                    self.module_item()?;
                    continue;
                }
            };
            self.source.module.push(Piece { kind, range: start..self.cursor.at });
        }
    }

    fn alias(&mut self, sigil: u8) -> Result<()> {
        let name = self.cursor.prefixed(sigil)?;
        self.cursor.expect(b'=')?;
        match self.cursor.location()? {
            Some((_, label)) => self.locations.aliases.extend(label.map(|label| (name, label))),
            None => self.cursor.define_alias(name)?,
        }
        Ok(())
    }

    fn custom_module(&mut self) -> Result<()> {
        let start = self.cursor.mark();
        if self.cursor.byte() == b'@' {
            self.cursor.symbol()?;
            self.source.module.push(Piece { kind: Kind::Name, range: start..self.cursor.at });
        }
        if self.cursor.eat_token("attributes") {
            self.module_attributes()?;
        }
        self.module_body()?;
        self.cursor.location().map(drop)
    }

    fn generic_module(&mut self) -> Result<()> {
        self.generic_frame(Self::module_attributes, Self::module_body)?;
        self.cursor.location().map(drop)
    }

    /// `() <{...}> ({...}) {...} : () -> ()`
    fn generic_frame(
        &mut self,
        mut dictionary: impl FnMut(&mut Self) -> Result<()>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.cursor.expect(b'(')?;
        self.cursor.expect(b')')?;
        if self.cursor.eat(b'<') {
            dictionary(self)?;
            self.cursor.expect(b'>')?;
        }
        self.cursor.expect(b'(')?;
        body(self)?;
        self.cursor.expect(b')')?;
        if self.cursor.peek() == b'{' {
            dictionary(self)?;
        }
        self.cursor.expect(b':')?;
        self.cursor.skip_type().map(drop)
    }

    fn module_attributes(&mut self) -> Result<()> {
        let (fields, piece) = self.plain_dictionary(Kind::Dictionary)?;
        self.has_tflite_attributes |= fields.iter().any(|(name, _)| name == "tfl.schema_version");
        self.source.module.push(piece);
        Ok(())
    }

    fn plain_dictionary(&mut self, kind: Kind) -> Result<(Fields, Piece)> {
        let start = self.cursor.mark();
        Ok((self.cursor.fields(b"{}")?, Piece { kind, range: start..self.cursor.at }))
    }

    fn module_body(&mut self) -> Result<()> {
        self.cursor.expect(b'{')?;
        if self.cursor.peek() == b'^' {
            self.cursor.prefixed(b'^')?;
            self.cursor.expect(b':')?;
        }
        while !self.cursor.eat(b'}') {
            self.module_item()?;
        }
        Ok(())
    }

    fn module_item(&mut self) -> Result<()> {
        let (first, start) = (self.cursor.peek(), self.cursor.at);
        let name = if first == b'"' { self.cursor.raw_string()? } else { self.cursor.word() };
        let is_function = match name {
            "func.func" | "func" => self.function(start, first == b'"')?,
            _ if name.contains('.') || name == "module" => self.skip_statement().map(|()| false)?,
            _ => {
                self.cursor.at = start;
                return Err(self.cursor.expected("a function"));
            }
        };
        if !is_function {
            self.source.module.push(Piece { kind: Kind::Verbatim, range: start..self.cursor.at });
        }
        Ok(())
    }

    /// Says whether the function has a body.
    fn function(&mut self, at: usize, is_generic: bool) -> Result<bool> {
        let id = self.scopes.open(at)?;
        let mut header = Header::default();
        let mut has_body = true;
        if is_generic {
            let body =
                |parser: &mut Self| parser.block().map(|terminator| has_body = !terminator.range.is_empty());
            self.generic_frame(|parser| parser.generic_header(&mut header), body)?;
        } else {
            self.custom_header(&mut header)?;
            has_body = self.cursor.next_is(b'{');
            if has_body && self.block()?.range.is_empty() {
                return Err(Error::at(self.cursor.at - 1, "the function must end with a `return`"));
            }
        }
        header.pieces.extend(self.cursor.location()?.map(|(piece, _)| piece));
        self.scopes.close();
        if has_body {
            self.define(id, header, at);
            // Its regions will be named after it.
            let functions = &self.scopes.functions;
            self.cursor.charge(functions[id].name.len() * (functions.len() - id.as_u32() as usize))?;
        } else {
            self.declarations.push(header.name);
        }
        Ok(has_body)
    }

    fn custom_header(&mut self, header: &mut Header) -> Result<()> {
        let start = self.cursor.mark();
        if ["private", "nested", "public"].iter().any(|visibility| self.cursor.eat_token(visibility)) {
            header.visibility = start..self.cursor.at;
        }
        header.name = self.cursor.symbol()?;
        let mut more = self.cursor.open_list(b"()")?;
        let mut index = 0;
        while more {
            // A declaration lists bare types.
            let value = match self.cursor.peek() {
                b'%' => Some(self.typed_argument()?),
                _ => self.cursor.skip_type().map(|_| None)?,
            };
            if self.cursor.peek() == b'{' {
                self.input_attributes(header, index)?;
            }
            if let (Some((_, Some(label))), Some(value)) = (self.cursor.location()?, value) {
                self.locations.labels.push((self.scopes.id(), Target::Value(value), label));
            }
            (more, index) = (self.cursor.continue_list(b"()")?, index + 1);
        }
        if self.cursor.eat_token("->") {
            self.custom_results(header)?;
        }
        if self.cursor.eat_token("attributes") {
            let (attrs, piece) = self.plain_dictionary(Kind::Dictionary)?;
            header.attrs = attrs;
            header.pieces.push(piece);
        }
        Ok(())
    }

    fn custom_results(&mut self, header: &mut Header) -> Result<()> {
        if self.cursor.peek() != b'(' {
            return self.cursor.skip_type().map(drop);
        }
        let (mut more, mut index) = (self.cursor.open_list(b"()")?, 0);
        while more {
            self.cursor.skip_type()?;
            if self.cursor.peek() == b'{' {
                header.pieces.push(self.plain_dictionary(Kind::OutputAttrs(index))?.1);
            }
            (more, index) = (self.cursor.continue_list(b"()")?, index + 1);
        }
        Ok(())
    }

    fn input_attributes(&mut self, header: &mut Header, index: u32) -> Result<()> {
        let (attrs, piece) = self.plain_dictionary(Kind::InputAttrs(index))?;
        header.input_attrs.push((index as usize, attrs));
        header.pieces.push(piece);
        Ok(())
    }

    fn generic_header(&mut self, header: &mut Header) -> Result<()> {
        let start = self.cursor.mark();
        let mut more = self.cursor.open_list(b"{}")?;
        while more {
            let name = self.cursor.name()?;
            if matches!(&*name, "sym_name" | "sym_visibility" | "function_type" | "arg_attrs" | "res_attrs") {
                self.cursor.expect(b'=')?;
                self.signature_attribute(&name, header)?;
            } else {
                self.cursor.entry_value(&name)?.flatten_into(name, &mut header.attrs);
            }
            more = self.cursor.continue_list(b"{}")?;
        }
        header.pieces.push(Piece { kind: Kind::Dictionary, range: start..self.cursor.at });
        Ok(())
    }

    fn signature_attribute(&mut self, name: &str, header: &mut Header) -> Result<()> {
        match name {
            "sym_name" => header.name = self.cursor.name()?,
            "sym_visibility" => {
                let length = self.cursor.raw_string()?.len();
                header.visibility = self.cursor.at - 1 - length..self.cursor.at - 1;
            }
            "function_type" => drop(self.cursor.skip_type()?),
            _ => {
                let (mut more, mut index) = (self.cursor.open_list(b"[]")?, 0);
                while more {
                    match name {
                        "arg_attrs" => self.input_attributes(header, index)?,
                        _ => header.pieces.push(self.plain_dictionary(Kind::OutputAttrs(index))?.1),
                    }
                    (more, index) = (self.cursor.continue_list(b"[]")?, index + 1);
                }
            }
        }
        Ok(())
    }

    fn define(&mut self, id: FuncId, header: Header, at: usize) {
        let Header { name, visibility, mut attrs, input_attrs, mut pieces } = header;
        let function = &mut self.scopes.functions[id];
        function.name = name.clone();
        for (_, type_name) in attrs.extract_if(.., |(name, _)| name == LIBRARY) {
            function.role = FunctionRole::Library;
            function.name = type_name.as_text().unwrap_or(&name).into();
        }
        function.attrs.0 = attrs;
        let mut input_aliases = Vec::new();
        for (index, attrs) in input_attrs {
            let Some(&input) = function.inputs.get(index) else { continue };
            for (name, attr) in attrs {
                match (&*name, attr) {
                    ("tf_saved_model.index_path", Attr::Texts(path)) => {
                        input_aliases.push((index, path.join(".").into()))
                    }
                    (DIMS, Attr::Texts(dims)) => {
                        restore_dims(&mut function.values[input].declared.shape, dims)
                    }
                    _ => {}
                }
            }
        }
        let arity = (function.inputs.len() as u32, function.outputs.len() as u32);
        let is_private = !matches!(&self.cursor.text[visibility.clone()], "" | "public");
        pieces.push(Piece { kind: Kind::Function { arity }, range: visibility });
        self.scopes.functions[id].span = self.keep(pieces);
        self.source.symbols.push((at, name.clone()));
        self.symbols.push(Symbol { name, function: id, is_private, input_aliases, at });
    }
}

/// Gives free dimensions back their names, or the sizes that a TFLite file stored for them.
fn restore_dims(shape: &mut Option<Vec<DeclaredDim>>, notes: Vec<SmolStr>) {
    for (dim, note) in shape.iter_mut().flatten().zip(notes) {
        if matches!(dim, DeclaredDim::Free { .. }) {
            *dim = match note.strip_prefix('?') {
                Some(stored) => DeclaredDim::Free { stored: stored.parse().ok() },
                None => DeclaredDim::Named(note),
            };
        }
    }
}
