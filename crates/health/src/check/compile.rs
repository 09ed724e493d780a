//! From source to a tree that names only what exists, and pays for the work that it does.

use std::{fmt, mem, sync::Arc};

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
    parser::PrattParser,
};
use regex_automata::nfa::thompson::{self, pikevm::PikeVM};

use super::cost;

/// Many times a usual check. It also bounds chains (`a.a.a`, `a+a+a`), which the parser does not count as nesting.
const MAX_BYTES: usize = 4096;
/// Of brackets and arguments. The parser stops on reaching it.
const MAX_NESTING: u16 = 32;
/// Of the tree, which is evaluated by recursion.
const MAX_DEPTH: usize = 64;
/// Of a compiled pattern: room for a few dozen Unicode classes.
const MAX_PATTERN_BYTES: usize = 512 << 10;

/// The functions, of one argument, and the methods, with their number. Each takes time in proportion to its input, which
/// the budget relies on; `matches` does not, and is priced apart.
const FUNCTIONS: [&str; 11] =
    ["bool", "bytes", "double", "duration", "dyn", "int", "size", "string", "timestamp", "type", "uint"];
const METHODS: [(&str, usize); 8] = [
    ("contains", 1),
    ("endsWith", 1),
    ("hasValue", 0),
    ("or", 1),
    ("orValue", 1),
    ("size", 0),
    ("startsWith", 1),
    ("value", 0),
];
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

pub struct Expression {
    source: String,
    pub tree: IdedExpr,
    pub patterns: Arc<[PikeVM]>,
    /// The fields that the source names, each with the fields that lead to it: `[self, status, phase]`.
    pub fields: Vec<Vec<String>>,
}

impl fmt::Debug for Expression {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(formatter)
    }
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes"));
        }
        let parser = PrattParser::new().max_recursion_depth(MAX_NESTING).enable_optional_syntax(true);
        let mut tree = parser.parse(source).map_err(|errors| match errors.errors.first() {
            Some(first) if first.pos.0 > 0 => format!("{} (line {}, column {})", first.msg, first.pos.0, first.pos.1),
            Some(first) => first.msg.clone(),
            None => "it is not CEL".to_owned(),
        })?;
        let mut walk = Walk::default();
        walk.value(&mut tree, 0)?;
        Ok(Self { source: source.into(), tree, patterns: walk.patterns.into(), fields: walk.fields })
    }
}

#[derive(Default)]
struct Walk {
    /// The loop variables in scope.
    variables: Vec<String>,
    patterns: Vec<PikeVM>,
    fields: Vec<Vec<String>>,
    /// The price of the nodes walked so far, apart from the values that pass through them.
    steps: usize,
}

impl Walk {
    /// A node whose value is used, and so may be copied or read through.
    fn value(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), String> {
        let may_be_large = match &node.expr {
            Expr::Ident(name) => !is_accumulator(name),
            Expr::Select(select) => !select.test,
            // `cel` appends to a macro's result in place only while that step keeps its shape.
            Expr::Call(call) if call.func_name == operators::ADD => {
                !matches!(call.args.first().map(|it| &it.expr), Some(Expr::Ident(name)) if is_accumulator(name))
            }
            Expr::Call(call) => is_lookup(call) || !is_operator(call),
            _ => false,
        };
        self.inside(node, depth)?;
        if may_be_large {
            wrap(node, cost::WEIGH, None);
        }
        Ok(())
    }

    /// A node that is only looked into. A part of `self` is lent, not copied, so its size does not matter.
    fn container(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), String> {
        if self.is_lent(node) { self.inside(node, depth) } else { self.value(node, depth) }
    }

    fn is_lent(&self, mut node: &IdedExpr) -> bool {
        loop {
            node = match &node.expr {
                Expr::Ident(name) => return name == "self" && !self.variables.contains(name),
                Expr::Select(select) => &select.operand,
                Expr::Call(CallExpr { func_name, args, .. }) if func_name == operators::INDEX => match args.first() {
                    Some(container) => container,
                    None => return false,
                },
                _ => return false,
            };
        }
    }

    fn inside(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is more than {MAX_DEPTH} operations deep"));
        }
        let depth = depth + 1;
        self.steps += 1;
        self.fields.extend(Some(path(node)).filter(|path| path.len() > 1));
        match &mut node.expr {
            Expr::Ident(name) => {
                self.steps += cost::of_bytes(name.len());
                let is_known = name == "self" || self.variables.contains(name) || TYPES.contains(&name.as_str());
                if !is_known && !is_accumulator(name) {
                    return Err(format!("there is no variable {name}; the object is self"));
                }
            }
            Expr::Literal(LiteralValue::String(text)) => self.steps += cost::of_bytes(text.inner().len()),
            Expr::Literal(LiteralValue::Bytes(bytes)) => self.steps += cost::of_bytes(bytes.inner().len()),
            Expr::Literal(_) => {}
            Expr::Select(select) => {
                self.steps += cost::of_bytes(select.field.len());
                self.container(&mut select.operand, depth)?;
            }
            Expr::Call(call) => self.call(call, depth)?,
            Expr::Comprehension(each) => self.comprehension(each, depth)?,
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.value(element, depth))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return Err("it is not CEL".into()) };
                    self.value(&mut entry.key, depth)?;
                    self.value(&mut entry.value, depth)?;
                }
            }
            Expr::Struct(message) => return Err(format!("there is no type {}", message.type_name)),
            Expr::Unspecified => return Err("it is not CEL".into()),
        }
        Ok(())
    }

    fn call(&mut self, call: &mut CallExpr, depth: usize) -> Result<(), String> {
        let (name, arguments) = (call.func_name.as_str(), call.args.len());
        let is_known = match call.target {
            Some(_) => METHODS.contains(&(name, arguments)),
            None => is_operator(call) || (FUNCTIONS.contains(&name) && arguments == 1),
        };
        if name == "matches" {
            self.pattern(call)?;
        } else if !is_known {
            let (sort, plural) =
                (if call.target.is_some() { "method" } else { "function" }, if arguments == 1 { "" } else { "s" });
            return Err(format!("there is no {sort} {name} that takes {arguments} argument{plural}"));
        }
        let (is_index, only_looks) = (call.func_name == operators::INDEX, is_lookup(call) || call.func_name == "size");
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        if only_looks && let Some(container) = operands.next() {
            self.container(container, depth)?;
            // `.?` copies what it finds and `size` counts a string's characters, so both must stop with the budget.
            if !is_index {
                wrap(container, cost::GLANCE, None);
            }
        }
        operands.try_for_each(|operand| self.value(operand, depth))
    }

    /// Compiles the pattern of `text.matches(pattern)` now, and leaves its number in the call.
    fn pattern(&mut self, call: &mut CallExpr) -> Result<(), String> {
        let operands: Vec<_> = call.target.take().map(|it| *it).into_iter().chain(mem::take(&mut call.args)).collect();
        let Ok([text, IdedExpr { expr: Expr::Literal(LiteralValue::String(pattern)), .. }]) =
            <[_; 2]>::try_from(operands)
        else {
            return Err("matches takes one pattern, written as a string literal".into());
        };
        let limits = thompson::Config::new().nfa_size_limit(Some(MAX_PATTERN_BYTES));
        let compiled = PikeVM::builder().thompson(limits).build(pattern.inner()).map_err(|error| {
            let fault = if error.size_limit().is_some() { "is too large" } else { "is not a regular expression" };
            format!("the pattern {:?} {fault}", pattern.inner())
        })?;
        *call = CallExpr { func_name: cost::MATCH.into(), target: None, args: vec![text, number(self.patterns.len())] };
        self.patterns.push(compiled);
        Ok(())
    }

    /// A loop pays for all its turns before the first, since `all` and `exists` carry on after an error.
    fn comprehension(&mut self, each: &mut ComprehensionExpr, depth: usize) -> Result<(), String> {
        self.inside(&mut each.iter_range, depth)?;
        self.value(&mut each.accu_init, depth)?;
        self.value(&mut each.result, depth)?;
        let before = self.steps;
        self.variables.push(each.iter_var.clone());
        self.value(&mut each.loop_cond, depth)?;
        self.value(&mut each.loop_step, depth)?;
        self.variables.pop();
        wrap(&mut each.iter_range, cost::LOOP, Some(self.steps - before + cost::of_bytes(each.iter_var.len())));
        Ok(())
    }
}

/// `self.data['a.b']` as `[self, data, a.b]`. What is not a plain name, such as `list[0]`, is an empty first step.
fn path(mut node: &IdedExpr) -> Vec<String> {
    let mut steps = Vec::new();
    loop {
        let (step, operand) = match &node.expr {
            Expr::Ident(name) => (name.as_str(), None),
            Expr::Select(select) => (select.field.as_str(), Some(&*select.operand)),
            Expr::Call(call) if is_lookup(call) => match call.args.as_slice() {
                [map, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => (key.inner(), Some(map)),
                _ => ("", None),
            },
            _ => ("", None),
        };
        steps.push(step.to_owned());
        match operand {
            Some(operand) => node = operand,
            None => break,
        }
    }
    steps.reverse();
    steps
}

/// The variable in which a macro gathers its result. No source can spell its name.
fn is_accumulator(name: &str) -> bool {
    name.starts_with('@')
}

fn is_operator(call: &CallExpr) -> bool {
    call.func_name.contains(['@', '!', '-', '+', '*', '/', '%', '=', '<', '>', '&', '|', '?', '['])
}

fn is_lookup(call: &CallExpr) -> bool {
    [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&call.func_name.as_str())
}

fn wrap(node: &mut IdedExpr, meter: &str, argument: Option<usize>) {
    let args = [mem::take(node)].into_iter().chain(argument.map(number)).collect();
    node.expr = Expr::Call(CallExpr { func_name: meter.into(), target: None, args });
}

fn number(value: usize) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int(i64::try_from(value).unwrap_or(i64::MAX).into())) }
}
