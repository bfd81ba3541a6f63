//! Reads a binary model, changes one thing about its graph, and writes it again.

use fastrand::Rng;
use opsplit::formats::{Format, fixtures, read_bytes};
use opsplit::graph::{Attr, Data, DeclaredDim, ElementType, Function, Op, Value, ValueId, type_names};
use strum::VariantArray;

pub fn mutate(file: &[u8], format: Format, rng: &mut Rng) -> Option<Vec<u8>> {
    let mut model = read_bytes(file.to_vec(), format).ok()?;
    // ONNX writes a body inside its op, so the writer would never finish one that holds itself.
    let is_leaf = |function: &Function| function.ops.values().all(|op| op.bodies.is_empty());
    let callees = model.functions.iter().filter(|(_, function)| format != Format::Onnx || is_leaf(function));
    let (dialect, callee) = (model.dialect, rng.choice(callees.collect::<Vec<_>>())?.0);
    let function = rng.choice(model.functions.values_mut())?;
    let (value, id) = (rng.choice(function.values.keys())?, rng.choice(function.ops.keys())?);
    match rng.u8(..16) {
        0..=2 => change_type(&mut function.values[rng.choice(&function.inputs).copied()?], rng),
        3 | 4 => change_type(&mut function.values[value], rng),
        5..=7 => {
            let operand = (*rng.choice(&function.ops[id].inputs)?)?;
            function.inputs.retain(|&input| input != operand);
            make_constant(&mut function.values[operand], rng)
        }
        8..=10 => change_attribute(&mut function.ops[id], rng),
        11 | 12 => rewire(&mut function.ops[id], value, rng),
        13 => rng.choice(type_names(dialect)).map(|name| function.ops[id].type_name = name.into()),
        14 => rng.choice(&mut function.ops[id].bodies).map(|body| body.function = callee).or_else(|| {
            function.outputs.push(value);
            Some(())
        }),
        _ => {
            // A twin that reads what the op wrote, so that graphs grow.
            let mut twin = function.ops[id].clone();
            *twin.inputs.first_mut()? = *twin.outputs.first()?;
            for output in twin.outputs.iter_mut().flatten() {
                let name = format!("v{}", function.values.len()).into();
                let old = std::mem::replace(output, function.values.push(Value { name, ..Value::default() }));
                function
                    .outputs
                    .iter_mut()
                    .filter(|result| **result == old)
                    .for_each(|result| *result = *output);
            }
            function.ops.push(twin);
            Some(())
        }
    }?;
    fixtures::try_write(&model, format).ok()
}

fn integer(rng: &mut Rng) -> i64 {
    let extremes =
        [64, 4097, 1 << 16, 1 << 24, (1 << 31) - 1, -(1 << 31), 1 << 32, 1 << 55, i64::MAX, i64::MIN];
    if rng.bool() { rng.i64(-2..6) } else { extremes[rng.usize(..extremes.len())] }
}

fn change_list<T>(list: &mut Vec<T>, new: T, rng: &mut Rng) {
    match (rng.u8(..6), list.len()) {
        (0, length) | (_, length @ 0) => list.insert(rng.usize(..=length), new),
        (1, length) => drop(list.remove(rng.usize(..length))),
        (_, length) => list[rng.usize(..length)] = new,
    }
}

fn change_type(value: &mut Value, rng: &mut Rng) -> Option<()> {
    match rng.u8(..10) {
        0 => value.declared.element = *rng.choice(ElementType::VARIANTS)?,
        1 => value.declared.shape = rng.bool().then(Vec::new),
        _ => {
            let dim =
                u64::try_from(integer(rng)).map_or(DeclaredDim::Free { stored: None }, DeclaredDim::Fixed);
            change_list(value.declared.shape.get_or_insert_default(), dim, rng);
        }
    }
    value.data = value.data.take().map(|_| Data::Unread);
    Some(())
}

/// Shapes, axes, pads and trip counts are operands that hold a few integers.
fn make_constant(value: &mut Value, rng: &mut Rng) -> Option<()> {
    let width = match value.declared.element {
        ElementType::I32 | ElementType::F32 => 4,
        _ => {
            value.declared.element = ElementType::I64;
            8
        }
    };
    let count = match value.declared.shape.as_deref() {
        Some([]) => 1,
        Some(&[DeclaredDim::Fixed(count @ ..16)]) => count,
        Some(&[DeclaredDim::Fixed(rows @ ..8), DeclaredDim::Fixed(2)]) => 2 * rows,
        _ => {
            value.declared.shape = Some(vec![DeclaredDim::Fixed(2)]);
            2
        }
    };
    let mut bytes = if let Some(Data::Raw(old)) = &value.data { old.to_vec() } else { Vec::new() };
    bytes.resize(count as usize * width, 0);
    let number = match value.declared.element {
        ElementType::F32 => {
            rng.choice([0.0, -1.0, 0.5, 1e-30, 1e30, f32::NAN, f32::INFINITY])?.to_bits().into()
        }
        _ => integer(rng),
    };
    rng.choice(bytes.chunks_mut(width))?.copy_from_slice(&number.to_le_bytes()[..width]);
    value.data = Some(Data::Raw(bytes.into()));
    Some(())
}

fn change_attribute(op: &mut Op, rng: &mut Rng) -> Option<()> {
    let at = rng.choice(0..op.attrs.0.len())?;
    match &mut op.attrs.0[at].1 {
        Attr::Int(number) if rng.u8(..8) > 0 => *number = integer(rng),
        Attr::Ints(list) if rng.u8(..8) > 0 => change_list(list, integer(rng), rng),
        Attr::Float(number) => *number = rng.choice([0.0, -1.0, 1e30, f64::NAN, f64::INFINITY])?,
        _ => drop(op.attrs.0.remove(at)),
    }
    Some(())
}

fn rewire(op: &mut Op, value: ValueId, rng: &mut Rng) -> Option<()> {
    if rng.u8(..6) == 0 {
        *rng.choice(&mut op.outputs)? = None;
    } else {
        let mut inputs = op.inputs.to_vec();
        change_list(&mut inputs, (rng.u8(..4) > 0).then_some(value), rng);
        op.inputs = inputs.into();
    }
    Some(())
}
