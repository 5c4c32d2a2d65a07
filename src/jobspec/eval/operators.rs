//! Binary operators and their precedence.

use super::Value;

fn precedence(operator: &str) -> u8 {
    match operator {
        "||" => 0,
        "&&" => 1,
        "==" | "!=" => 2,
        "<" | "<=" | ">" | ">=" => 3,
        "+" | "-" => 4,
        _ => 5,
    }
}

pub fn reduce(first: Value, rest: Vec<(&'static str, Value)>) -> Value {
    let mut waiting: Vec<(Value, &str)> = Vec::new();
    let mut current = first;
    for (operator, operand) in rest {
        while let Some((left, earlier)) =
            waiting.pop_if(|(_, earlier)| precedence(earlier) >= precedence(operator))
        {
            current = apply(&left, earlier, &current);
        }
        waiting.push((current, operator));
        current = operand;
    }
    waiting.into_iter().rfold(current, |right, (left, operator)| apply(&left, operator, &right))
}

fn apply(left: &Value, operator: &str, right: &Value) -> Value {
    known(left, operator, right).unwrap_or_else(|| Value::undecided([left, right]))
}

fn known(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    let settled = |value: &Value| !matches!(value, Value::Unknown | Value::Failed);
    let numbers = || Some((left.number()?, right.number()?));
    Some(match operator {
        "==" | "!=" if settled(left) && settled(right) => Value::Bool((left == right) == (operator == "==")),
        "||" => Value::Bool(left.bool()? || right.bool()?),
        "&&" => Value::Bool(left.bool()? && right.bool()?),
        "<" => Value::Bool(numbers().map(|(a, b)| a < b)?),
        "<=" => Value::Bool(numbers().map(|(a, b)| a <= b)?),
        ">" => Value::Bool(numbers().map(|(a, b)| a > b)?),
        ">=" => Value::Bool(numbers().map(|(a, b)| a >= b)?),
        "+" => Value::Number(numbers().map(|(a, b)| a + b)?),
        "-" => Value::Number(numbers().map(|(a, b)| a - b)?),
        "*" => Value::Number(numbers().map(|(a, b)| a * b)?),
        "/" => Value::Number(numbers().map(|(a, b)| a / b)?),
        "%" => Value::Number(numbers().map(|(a, b)| a % b)?),
        _ => return None,
    })
}
