//! The cost limit, which `cel` lacks. Compiling puts calls to these meters into the tree. Each charges for a value and
//! hands it on, or fails once the budget is spent. A step is one node of the tree, one value, or 16 bytes.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use cel::{
    Context, DeclarationError, ExecutionError, FunctionContext,
    common::{
        types::{CelBool, CelBytes, CelInt, CelList, CelMap, CelOptional, CelString},
        value::{CowVal, Val},
    },
};
use regex_automata::nfa::thompson::pikevm::PikeVM;

/// Enough to look at each of several thousand items, and little enough that no check stalls the operator.
pub const MAX_STEPS: usize = 500_000;

/// Charges for the whole of a value.
pub const WEIGH: &str = "@weigh";
/// Charges for a value, but not for those in it.
pub const GLANCE: &str = "@glance";
/// Charges for the whole of a loop's range, and for a number of steps for each item.
pub const LOOP: &str = "@loop";
/// Charges for the worst case of the pattern with this number, and then runs it.
pub const MATCH: &str = "@match";

type Function =
    Box<dyn for<'a, 'b> Fn(&mut FunctionContext<'a, 'b>) -> Result<CowVal<'a, 'b>, ExecutionError> + Send + Sync>;

/// The steps that one evaluation has taken.
#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.0.load(Relaxed) > MAX_STEPS
    }

    pub fn install(&self, context: &mut Context, patterns: Arc<[PikeVM]>) -> Result<(), DeclarationError> {
        context.add_function(WEIGH, self.meter(|value, _| weight(value)))?;
        context.add_function(GLANCE, self.meter(|value, _| own_weight(value)))?;
        context.add_function(LOOP, self.meter(|range, steps| weight(range) + length(range).saturating_mul(steps)))?;
        context.add_function(MATCH, self.matcher(patterns))
    }

    /// Pricing is work too, so none is done once the budget is spent.
    fn charge(&self, price: impl FnOnce() -> usize) -> Result<(), ExecutionError> {
        if !self.is_spent() {
            self.0.fetch_add(price().min(MAX_STEPS + 1), Relaxed);
        }
        if self.is_spent() { Err(ExecutionError::function_error(WEIGH, "over budget")) } else { Ok(()) }
    }

    fn meter(&self, price: fn(&dyn Val, usize) -> usize) -> Function {
        let budget = self.clone();
        Box::new(move |call| {
            let (value, number) = operands(call)?;
            budget.charge(|| price(value.as_ref(), number))?;
            Ok(value)
        })
    }

    fn matcher(&self, patterns: Arc<[PikeVM]>) -> Function {
        let budget = self.clone();
        Box::new(move |call| {
            let (value, number) = operands(call)?;
            let (Some(text), Some(pattern)) = (value.downcast_ref::<CelString>(), patterns.get(number)) else {
                return Err(ExecutionError::no_such_overload("matches", vec![value.get_type().name().to_owned()]));
            };
            budget.charge(|| of_bytes((text.inner().len() + 1).saturating_mul(pattern.get_nfa().states().len())))?;
            Ok(CowVal::owned(CelBool::from(pattern.is_match(&mut pattern.create_cache(), text.inner()))))
        })
    }
}

pub fn of_bytes(count: usize) -> usize {
    count / 16
}

fn operands<'a, 'b>(call: &mut FunctionContext<'a, 'b>) -> Result<(CowVal<'a, 'b>, usize), ExecutionError> {
    let mut operands = call.args.drain(..);
    let value = operands.next().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let number = operands.next().and_then(|it| usize::try_from(*it.downcast_ref::<CelInt>()?.inner()).ok());
    Ok((value, number.unwrap_or_default()))
}

fn weight(value: &dyn Val) -> usize {
    let inner = if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, field)| own_weight(key.inner()) + weight(field.as_ref())).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, weight)
    };
    own_weight(value) + inner
}

fn own_weight(value: &dyn Val) -> usize {
    let text = value.downcast_ref::<CelString>().map(|text| text.inner().len());
    1 + of_bytes(text.or_else(|| Some(value.downcast_ref::<CelBytes>()?.inner().len())).unwrap_or_default())
}

fn length(range: &dyn Val) -> usize {
    range.as_sizer().and_then(|sizer| usize::try_from(*sizer.size().inner()).ok()).unwrap_or_default()
}
