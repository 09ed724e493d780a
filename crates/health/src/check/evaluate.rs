//! Running an expression over an object. The object may be a Secret and `cel`'s errors quote values, so none of their
//! text is passed on.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError,
    common::{
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt},
        value::{CowVal, Val},
    },
    context::VariableResolver,
};
use serde_json::Value;

use super::{
    compile::Expression,
    cost::{Budget, MAX_STEPS},
};

static STANDARD_LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(PartialEq, Eq)]
pub enum Outcome {
    True,
    False,
    /// It reads this, which the object lacks.
    Missing(String),
}

/// An object, converted once for all the expressions of a check.
pub struct CheckInput<'a> {
    object: &'a Value,
    converted: Box<dyn Val + 'a>,
}

impl VariableResolver for CheckInput<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        (variable == "self").then(|| CowVal::Borrowed(self.converted.as_ref()))
    }
}

impl<'a> CheckInput<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self { object, converted: convert(object) }
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Outcome, String> {
        let (budget, context) = self.context(expression)?;
        match cel::Value::resolve_val(&expression.tree, &context) {
            // Whatever came out: `||` may have swallowed the meter's error.
            _ if budget.is_spent() => Err(format!("it takes more than {MAX_STEPS} steps")),
            Ok(value) => match value.downcast_ref::<CelBool>() {
                Some(truth) => Ok(if *truth.inner() { Outcome::True } else { Outcome::False }),
                None => Err(format!("its result has the type {}, not bool", value.get_type().name())),
            },
            Err(ExecutionError::NoSuchKey(key)) => Ok(Outcome::Missing(self.field(expression, &key))),
            Err(ExecutionError::IndexOutOfBounds(_)) => Ok(Outcome::Missing("an item of a list".into())),
            Err(error) => Err(describe(&error)),
        }
    }

    /// The strings, lists and maps that an expression gives; `None` after any error. They quote the object, so this is not for
    /// a policy's expressions.
    pub fn read(&self, expression: &Expression) -> Option<Value> {
        let (_, context) = self.context(expression).ok()?;
        cel::Value::resolve_val(&expression.tree, &context).ok().map(|value| texts(value.as_ref()))
    }

    fn context(&self, expression: &Expression) -> Result<(Budget, Context<'_, '_>), String> {
        let (budget, mut context) = (Budget::default(), Context::with_env(STANDARD_LIBRARY.clone()));
        budget.install(&mut context, expression.patterns.clone()).map_err(|error| error.to_string())?;
        context.set_variable_resolver(self);
        Ok((budget, context))
    }

    /// Names a missing key in the source's own words. One that the source does not spell came from the object.
    fn field(&self, expression: &Expression, key: &str) -> String {
        let named = || expression.fields.iter().filter(|path| path.last().is_some_and(|last| last == key));
        let ends_at_gap = |path: &&Vec<String>| match path.as_slice() {
            [root, parents @ .., _] if root == "self" => {
                let parent = parents.iter().fold(self.object, |value, step| &value[step]);
                parent.is_object() && parent[key].is_null()
            }
            _ => false,
        };
        match named().find(ends_at_gap) {
            Some(path) => path.join("."),
            None if named().next().is_some() => format!("the field {key}"),
            None => "a computed key".into(),
        }
    }
}

fn describe(error: &ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchOverload(overload) => {
            let name = overload.function().trim_matches(['_', '@']);
            format!("`{name}` does not apply to ({})", overload.argument_types().join(", "))
        }
        ExecutionError::UnsupportedBinaryOperator(name, left, right) => {
            format!("`{name}` does not apply to ({}, {})", left.type_of(), right.type_of())
        }
        ExecutionError::FunctionError { function, .. } => format!("`{function}` refuses its argument"),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".into(),
        ExecutionError::Overflow(..) => "a number overflows".into(),
        ExecutionError::DuplicateKey(_) => "a map has the same key twice".into(),
        _ => "a value has the wrong type".into(),
    }
}

/// A value as JSON, with null for each scalar that is not a string.
fn texts(value: &dyn Val) -> Value {
    let text = |value: &dyn Val| value.downcast_ref::<CelString>().map(|text| text.inner().to_owned());
    if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| texts(item.as_ref())).collect()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().filter_map(|(key, field)| Some((text(key.inner())?, texts(field.as_ref())))).collect()
    } else {
        text(value).into()
    }
}

/// Whole numbers become `int`, as in Kubernetes' own CEL, and a field that is null is not there.
fn convert<'a>(value: &'a Value) -> Box<dyn Val + 'a> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(*truth)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (None, Some(uint)) => Box::new(CelUInt::from(uint)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(convert).collect::<Vec<_>>())),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| !field.is_null());
            let entries = present.map(|(key, field)| (CelMapKey::from(key.as_str()), convert(field)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}
