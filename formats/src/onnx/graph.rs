//! ONNX graphs, functions and nodes: resolves names to values, across nested scopes.

use bytes::Bytes;
use opsplit_graph::{
    Attr, Body, Data, EntityRef, FuncId, Function, FunctionRole, Op, OpId, PrimaryMap, Span, TensorType,
    Value, ValueId,
};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use super::numbers;
use super::proto::{AttributeView, FunctionView, GraphView, ModelView, NodeView, OpsetView, ValueInfoView};
use super::tensor::{constant, declared_type, sparse_constant};
use super::wire::{Field, fields, numbered};
use crate::error::{Error, Result, Within, bail};
use crate::limits::{Budget, value_bytes};
use crate::stored::span_in;

pub(super) const THEN_BRANCH: &str = "then_branch";

/// A model-local function's domain, name and overload.
type Signature<'a> = [&'a str; 3];

struct Reader<'a> {
    file: &'a Bytes,
    budget: Budget,
    functions: PrimaryMap<FuncId, Function>,
    /// The graphs being read, outermost first.
    scopes: Vec<Scope<'a>>,
    role: FunctionRole,
    model_opsets: FxHashMap<&'a str, u32>,
    function_opsets: FxHashMap<&'a str, u32>,
    library: FxHashMap<Signature<'a>, usize>,
    /// Ops that call the library's n-th function, whose id is known only once all graphs are read.
    calls: Vec<(FuncId, OpId, usize)>,
}

struct Scope<'a> {
    id: FuncId,
    values: FxHashMap<&'a str, ValueId>,
    /// The parent's values behind the function's captures.
    captured: Vec<ValueId>,
}

/// Where the fields of a graph or function lie in the file, by their number. The writer starts from these.
#[derive(Default)]
struct Spans([Vec<Span>; 16]);

impl Spans {
    fn of(file: &[u8], message: Span) -> Self {
        let mut spans = Self::default();
        for field in fields(payload(file, message)) {
            if let Some(list) = spans.0.get_mut(field.number as usize) {
                list.extend(span_in(file, field.whole));
            }
        }
        spans
    }

    /// Empty spans follow, for a graph that is stored in several pieces.
    fn numbered(&self, number: u32) -> impl Iterator<Item = Span> {
        self.0[number as usize].iter().copied().chain(std::iter::repeat(Span::default()))
    }
}

fn payload(file: &[u8], span: Span) -> &[u8] {
    Field::parse(&file[span.start..span.end]).map_or(&[], |field| field.payload)
}

fn span(file: &[u8], field: Option<Field>) -> Span {
    field.and_then(|field| span_in(file, field.whole)).unwrap_or_default()
}

/// All functions of a model, and the main one's id.
pub(super) fn read_all<'a>(
    file: &'a Bytes,
    model: &'a ModelView<'a>,
    main: &'a GraphView<'a>,
    budget: Budget,
) -> Result<(PrimaryMap<FuncId, Function>, FuncId)> {
    let mut reader = Reader {
        file,
        budget,
        functions: PrimaryMap::new(),
        scopes: Vec::new(),
        role: FunctionRole::Graph,
        model_opsets: opsets(&model.opsets),
        function_opsets: FxHashMap::default(),
        library: FxHashMap::default(),
        calls: Vec::new(),
    };
    for (index, function) in model.functions.iter().enumerate() {
        let signature = signature(function.domain, function.name, function.overload);
        if reader.library.insert(signature, index).is_some() {
            bail!("function {:?} is defined twice", type_name(signature));
        }
    }
    let main = reader.graph(main, span(file, numbered(file, numbers::model::GRAPH).next()), "main")?.function;
    reader.role = FunctionRole::Library;
    let mut library = Vec::new();
    let mut stored = numbered(file, numbers::model::FUNCTIONS);
    for function in model.functions.iter() {
        library.push(
            reader
                .function(function, span(file, stored.next()))
                .within(|| format!("function {:?}", text(function.name)))?,
        );
    }
    let Reader { mut functions, calls, .. } = reader;
    for (caller, op, index) in calls {
        functions[caller].ops[op].bodies.insert(0, Body { function: library[index], captured: Vec::new() });
    }
    Ok((functions, main))
}

impl<'a> Reader<'a> {
    fn graph(&mut self, graph: &'a GraphView<'a>, span: Span, fallback_name: &str) -> Result<Body> {
        use numbers::graph::*;
        let spans = Spans::of(self.file, span);
        let id = self.open(graph.name.filter(|name| !name.is_empty()).unwrap_or(fallback_name).into(), span);
        for (tensor, span) in graph.initializers.iter().zip(spans.numbered(INITIALIZERS)) {
            self.initializer(text(tensor.name), span, constant(self.file, tensor))?;
        }
        for (sparse, span) in graph.sparse_initializers.iter().zip(spans.numbered(SPARSE)) {
            self.initializer(text(sparse.values.name), span, sparse_constant(sparse))?;
        }
        let initializers = self.functions[id].values.len();
        for input in graph.inputs.iter() {
            let name = text(input.name);
            if self.scope().values.get(name).is_none_or(|value| value.index() >= initializers) {
                let value = self.define(name)?;
                self.functions[id].inputs.push(value);
            }
        }
        let declarations =
            [(&graph.inputs, INPUTS), (&graph.outputs, OUTPUTS), (&graph.value_info, VALUE_INFO)];
        let declarations =
            declarations.into_iter().flat_map(|(infos, number)| infos.iter().zip(spans.numbered(number)));
        self.close(
            &graph.nodes,
            spans.numbered(NODES),
            declarations,
            graph.outputs.iter().map(|output| text(output.name)),
        )
    }

    fn function(&mut self, function: &'a FunctionView<'a>, span: Span) -> Result<FuncId> {
        use numbers::function::*;
        let spans = Spans::of(self.file, span);
        let id = self.open(type_name(signature(function.domain, function.name, None)), span);
        self.function_opsets = opsets(&function.opsets);
        self.functions[id].inputs =
            function.inputs.iter().map(|name| self.define(name)).collect::<Result<_>>()?;
        for default in function.defaults.iter() {
            let attr = read_attribute(self.file, default)?;
            self.functions[id].attrs.0.extend(attr);
        }
        let declarations = function.value_info.iter().zip(spans.numbered(VALUE_INFO));
        self.close(&function.nodes, spans.numbered(NODES), declarations, function.outputs.iter().copied())?;
        Ok(id)
    }

    fn open(&mut self, name: SmolStr, span: Span) -> FuncId {
        let id = self.functions.push(Function { name, role: self.role, span, ..Default::default() });
        self.scopes.push(Scope { id, values: FxHashMap::default(), captured: Vec::new() });
        id
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("a graph is open")
    }

    /// Reads the open graph's nodes and outputs.
    fn close(
        &mut self,
        nodes: &'a [NodeView<'a>],
        spans: impl Iterator<Item = Span>,
        declarations: impl Iterator<Item = (&'a ValueInfoView<'a>, Span)>,
        outputs: impl Iterator<Item = &'a str>,
    ) -> Result<Body> {
        let id = self.scope().id;
        let place = |index: usize| format!("node {index} ({})", text(nodes[index].op_type).escape_debug());
        self.budget.charge(nodes.len() * size_of::<Op>())?;
        self.scope().values.reserve(nodes.len());
        self.functions[id].ops.reserve_exact(nodes.len());
        // Outputs come first, because nodes need not be sorted.
        for (index, (node, span)) in nodes.iter().zip(spans).enumerate() {
            let outputs =
                node.outputs.iter().map(|name| (!name.is_empty()).then(|| self.define(name)).transpose());
            let outputs = outputs.collect::<Result<_>>().within(|| place(index))?;
            self.functions[id].ops.push(Op { outputs, span, ..Default::default() });
        }
        for (info, span) in declarations {
            self.declare(info, span).within(|| format!("value {:?}", text(info.name)))?;
        }
        for (index, node) in nodes.iter().enumerate() {
            self.node(node, id, OpId::new(index)).within(|| place(index))?;
        }
        self.functions[id].outputs =
            outputs.map(|name| self.resolve(name)).collect::<Result<_>>().within(|| "outputs".into())?;
        Ok(Body { function: id, captured: self.scopes.pop().expect("a graph is open").captured })
    }

    fn define(&mut self, name: &'a str) -> Result<ValueId> {
        self.budget.charge(size_of::<Value>())?;
        let id = self.scope().id;
        let value = self.functions[id].values.push(Value { name: name.into(), ..Default::default() });
        if self.scope().values.insert(name, value).is_some() {
            bail!("the value {name:?} is defined twice");
        }
        Ok(value)
    }

    fn initializer(&mut self, name: &'a str, span: Span, constant: Result<(TensorType, Data)>) -> Result<()> {
        let (declared, data) = constant.within(|| format!("initializer {name:?}"))?;
        let (function, value) = (self.scope().id, self.define(name)?);
        let value = &mut self.functions[function].values[value];
        (value.declared, value.data, value.span) = (declared, Some(data), span);
        Ok(())
    }

    /// The first declaration that gives a shape wins, so a constant keeps its own.
    fn declare(&mut self, info: &ValueInfoView, span: Span) -> Result<()> {
        let scope = self.scope();
        if let (Some(&value), Some(declared)) =
            (scope.values.get(text(info.name)), info.value_type.as_option())
        {
            let function = scope.id;
            let known = &mut self.functions[function].values[value];
            if known.declared.shape.is_none() {
                (known.declared, known.span) = (declared_type(declared)?, span);
            }
        }
        Ok(())
    }

    /// Finds a value in the innermost scope that has it, and captures it in each scope below that.
    fn resolve(&mut self, name: &'a str) -> Result<ValueId> {
        let mut scopes = self.scopes.iter().enumerate().rev();
        let (depth, mut value) = scopes
            .find_map(|(depth, scope)| Some((depth, *scope.values.get(name)?)))
            .ok_or_else(|| Error::new(format_args!("nothing defines the value {name:?}")))?;
        let (mut owner, inner_scopes) = (self.scopes[depth].id, &mut self.scopes[depth + 1..]);
        for scope in inner_scopes {
            let declared = self.functions[owner].values[value].declared.clone();
            self.budget.charge(value_bytes(&declared) + name.len())?;
            let function = &mut self.functions[scope.id];
            scope.captured.push(value);
            value = function.values.push(Value { name: name.into(), declared, ..Default::default() });
            function.captures.push(value);
            scope.values.insert(name, value);
            owner = scope.id;
        }
        Ok(value)
    }

    fn node(&mut self, node: &'a NodeView<'a>, function: FuncId, id: OpId) -> Result<()> {
        let signature @ [domain, op_type, _] = signature(node.domain, node.op_type, node.overload);
        if op_type.is_empty() {
            bail!("it has no operator type");
        }
        let mut op = std::mem::take(&mut self.functions[function].ops[id]);
        let mut names = node.name.iter().chain(node.outputs.iter());
        op.name = match names.find(|name| !name.is_empty()) {
            Some(name) => SmolStr::new(name),
            None => format_smolstr!("{op_type}_{}", id.index()),
        };
        op.type_name = type_name(signature);
        op.version = *self.function_opsets.get(domain).or(self.model_opsets.get(domain)).unwrap_or(&1);
        for name in node.inputs.iter() {
            op.inputs.push((!name.is_empty()).then(|| self.resolve(name)).transpose()?);
        }
        let file: &'a [u8] = self.file;
        let mut stored_graphs = std::iter::once(op.span)
            .flat_map(|span| numbered(payload(file, span), numbers::node::ATTRIBUTES))
            .flat_map(|attribute| fields(attribute.payload))
            .filter(|field| matches!(field.number, numbers::attribute::GRAPH | numbers::attribute::GRAPHS));
        for attribute in node.attributes.iter() {
            let name = text(attribute.name);
            let place = || format!("attribute {name:?}");
            for graph in attribute.graph.as_option().into_iter().chain(attribute.graphs.iter()) {
                let body = self.graph(graph, span(file, stored_graphs.next()), name).within(place)?;
                op.bodies.insert(if name == THEN_BRANCH { 0 } else { op.bodies.len() }, body);
            }
            op.attrs.0.extend(read_attribute(self.file, attribute).within(place)?);
        }
        let notes =
            node.metadata.iter().map(|pair| (text(pair.key).into(), Attr::Text(text(pair.value).into())));
        op.annotations.0.extend(notes);
        if let Some(&callee) = self.library.get(&signature) {
            self.calls.push((function, id, callee));
        }
        self.functions[function].ops[id] = op;
        Ok(())
    }
}

/// `None` for graphs, which become bodies, and for kinds that no operator uses.
pub(super) fn read_attribute(file: &Bytes, attribute: &AttributeView) -> Result<Option<(SmolStr, Attr)>> {
    let tensor = |tensor| Attr::Tensor(Box::new(tensor));
    // The oldest files leave the kind out, and proto3 writers leave zeros out.
    let is = |kind: i32, is_set: bool| attribute.kind.map_or(is_set, |stated| stated == kind);
    let attr = if let Some(name) = attribute.reference.filter(|name| !name.is_empty()) {
        Attr::Ref(name.into())
    } else if is(1, attribute.real.is_some()) {
        Attr::Float(attribute.real.unwrap_or_default().into())
    } else if is(2, attribute.integer.is_some()) {
        Attr::Int(attribute.integer.unwrap_or_default())
    } else if is(3, attribute.text.is_some()) {
        crate::tensor::text_or_bytes(file.slice_ref(attribute.text.unwrap_or_default()))
    } else if is(6, !attribute.reals.is_empty()) {
        Attr::Floats(attribute.reals.iter().copied().map(f64::from).collect())
    } else if is(7, !attribute.integers.is_empty()) {
        Attr::Ints(attribute.integers.to_vec())
    } else if is(8, !attribute.texts.is_empty()) {
        Attr::Texts(attribute.texts.iter().map(|bytes| String::from_utf8_lossy(bytes).into()).collect())
    } else if let Some(dense) = attribute.tensor.as_option() {
        tensor(constant(file, dense)?)
    } else if let Some(sparse) = attribute.sparse_tensor.as_option() {
        tensor(sparse_constant(sparse)?)
    } else if let Some(declared) = attribute.value_type.as_option() {
        tensor((declared_type(declared)?, Data::Unread))
    } else {
        return Ok(None);
    };
    Ok(Some((text(attribute.name).into(), attr)))
}

fn text(field: Option<&str>) -> &str {
    field.unwrap_or_default()
}

pub(super) fn domain(field: Option<&str>) -> &str {
    text(field.filter(|&domain| domain != "ai.onnx"))
}

fn signature<'a>(
    in_domain: Option<&'a str>,
    name: Option<&'a str>,
    overload: Option<&'a str>,
) -> Signature<'a> {
    [domain(in_domain), text(name), text(overload)]
}

fn type_name([domain, name, _]: Signature) -> SmolStr {
    if domain.is_empty() { name.into() } else { format_smolstr!("{domain}::{name}") }
}

fn opsets<'a>(imports: &[OpsetView<'a>]) -> FxHashMap<&'a str, u32> {
    let version = |opset: &OpsetView| opset.version.and_then(|version| version.try_into().ok()).unwrap_or(1);
    imports.iter().map(|opset| (domain(opset.domain), version(opset))).collect()
}
