//! Binary operators, with Nomad's conversions of their operands.

use hcl::edit::expr::BinaryOperator;

use crate::jobspec::value::Value;

pub fn apply(left: &Value, operator: BinaryOperator, right: &Value) -> Value {
    known(left, operator, right).unwrap_or_else(|| Value::undecided([left, right]))
}

fn known(left: &Value, operator: BinaryOperator, right: &Value) -> Option<Value> {
    use BinaryOperator::*;
    let is_settled = |value: &Value| !matches!(value, Value::Unknown | Value::Failed);
    Some(match operator {
        Eq | NotEq if !is_settled(left) || !is_settled(right) => return None,
        Eq => Value::Bool(left == right),
        NotEq => Value::Bool(left != right),
        Or => Value::Bool(left.bool()? || right.bool()?),
        And => Value::Bool(left.bool()? && right.bool()?),
        Less => Value::Bool(left.number()? < right.number()?),
        LessEq => Value::Bool(left.number()? <= right.number()?),
        Greater => Value::Bool(left.number()? > right.number()?),
        GreaterEq => Value::Bool(left.number()? >= right.number()?),
        Plus => Value::Number(left.number()? + right.number()?),
        Minus => Value::Number(left.number()? - right.number()?),
        Mul => Value::Number(left.number()? * right.number()?),
        Div => Value::Number(left.number()? / right.number()?),
        Mod => Value::Number(left.number()? % right.number()?),
    })
}
