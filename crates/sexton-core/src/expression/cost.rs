//! The most work that a checked expression can take, as it grows with the object that it is run on.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators as op};

use super::shape::{Object, Type};
use super::{COMPILED_MATCHES, Checked};
use crate::work::{Bound, Extent, MOST_STEPS_AT_ONCE, Measure};

/// The longest that a number is as text, and an annotation's key.
const LONGEST_WORD: u64 = 320;

pub(super) fn work(checked: &Checked, subject: Object) -> Bound {
    let mut counter = Counter {
        checked,
        variables: vec![(subject.variable().0, Size::Object(subject))],
        repeats: Bound::from(1),
        work: Bound::default(),
    };
    // The object is measured, and then copied twice on its way into the evaluator.
    counter.spend((Bound::from(Measure::Containers) + Measure::Conditions + Measure::Labels) * 8);
    counter.spend(counter.weight(&Size::Object(subject)) * 3);
    counter.size(&checked.tree);
    counter.work
}

/// How large a value can be.
#[derive(Clone)]
enum Size {
    /// Text of so many bytes. A number or a boolean has none.
    Plain(Bound),
    List(Bound, Box<Size>),
    Optional(Box<Size>),
    Labels,
    Annotations,
    Object(Object),
}

impl Default for Size {
    fn default() -> Self {
        Self::Plain(Bound::default())
    }
}

impl Size {
    fn of(field: &Type) -> Self {
        match field {
            Type::Text => Self::Plain(Measure::Text.into()),
            Type::List(Some(element)) => {
                let length = match **element {
                    Type::Object(Object::Owner) => Bound::from(1),
                    Type::Object(Object::Condition) => Measure::Conditions.into(),
                    _ => Measure::Containers.into(),
                };
                Self::List(length, Self::of(element).into())
            }
            Type::Labels => Self::Labels,
            Type::Annotations => Self::Annotations,
            Type::Object(object) => Self::Object(*object),
            _ => Self::default(),
        }
    }

    /// That of a field, a value or an element.
    fn part(&self, name: &str) -> Self {
        match self {
            Self::Plain(_) => Self::default(),
            Self::List(_, element) => (**element).clone(),
            Self::Optional(inner) => inner.part(name).optional(),
            Self::Labels => Self::Plain(Measure::Text.into()),
            Self::Annotations => Self::Plain(Measure::Annotation.into()),
            Self::Object(object) => {
                let field = object.fields().into_iter().find(|(known, _)| *known == name);
                field.map(|(_, of)| Self::of(&of)).unwrap_or_default()
            }
        }
    }

    fn optional(self) -> Self {
        if matches!(self, Self::Optional(_)) { self } else { Self::Optional(self.into()) }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Plain(a), Self::Plain(b)) => Self::Plain(a.or(b)),
            (Self::List(m, a), Self::List(n, b)) => Self::List(m.or(n), a.or(*b).into()),
            (Self::Optional(a), Self::Optional(b)) => a.or(*b).optional(),
            // One stands for the elements of an empty list, or the two are alike.
            (Self::Plain(_), size) | (size, _) => size,
        }
    }
}

struct Counter<'a> {
    checked: &'a Checked,
    variables: Vec<(&'a str, Size)>,
    /// How many times the node in hand can be evaluated.
    repeats: Bound,
    work: Bound,
}

impl<'a> Counter<'a> {
    fn spend(&mut self, work: Bound) {
        self.work = std::mem::take(&mut self.work) + work * self.repeats.clone();
    }

    fn copy(&mut self, size: &Size) {
        self.spend(self.weight(size));
    }

    /// The work of copying or comparing a value.
    fn weight(&self, size: &Size) -> Bound {
        match size {
            Size::Plain(bytes) => bytes.clone(),
            Size::List(length, element) => {
                (self.weight(element) + Bound::steps(1)) * length.clone()
            }
            Size::Optional(inner) => self.weight(inner),
            Size::Labels => (Bound::from(Measure::Text) * 2 + Bound::steps(2)) * Measure::Labels,
            Size::Annotations => {
                let keys = self.checked.annotation_keys.len() as u64;
                (Bound::from(Measure::Annotation) + LONGEST_WORD) * keys
            }
            Size::Object(object) => {
                let is_in_view = |(name, of): &(&str, Type)| {
                    !matches!(of, Type::List(_) | Type::Labels) || self.checked.reads(name)
                };
                let fields = object.fields().into_iter().filter(is_in_view);
                fields.map(|(_, of)| self.weight(&Size::of(&of)) + Bound::steps(2)).sum()
            }
        }
    }

    fn size(&mut self, node: &'a IdedExpr) -> Size {
        self.spend(Bound::steps(1));
        match &node.expr {
            Expr::Literal(LiteralValue::String(text)) => {
                Size::Plain(Bound::from(text.inner().len() as u64))
            }
            Expr::Ident(name) => {
                let found = self.variables.iter().rev().find(|(known, _)| *known == name.as_str());
                found.map(|(_, size)| size.clone()).unwrap_or_default()
            }
            Expr::Select(select) => {
                let operand = self.size(&select.operand);
                if matches!(operand, Size::Optional(_)) {
                    self.copy(&operand);
                }
                if select.test { Size::default() } else { operand.part(&select.field) }
            }
            Expr::List(list) => {
                let mut largest = Size::default();
                for element in &list.elements {
                    let size = self.size(element);
                    self.copy(&size);
                    largest = largest.or(size);
                }
                Size::List(Bound::from(list.elements.len() as u64), largest.into())
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(the_loop) => self.comprehension(the_loop),
            _ => Size::default(),
        }
    }

    fn comprehension(&mut self, the_loop: &'a ComprehensionExpr) -> Size {
        let (length, element) = match self.size(&the_loop.iter_range) {
            Size::List(length, element) => (length, *element),
            _ => (Measure::Labels.into(), Size::Plain(Measure::Text.into())),
        };
        let start = self.size(&the_loop.accu_init);
        let (inside, weight) = (self.repeats.clone() * length.clone(), self.weight(&element));
        let outside = std::mem::replace(&mut self.repeats, inside);
        self.variables.extend([(&*the_loop.accu_var, start), (&*the_loop.iter_var, element)]);
        self.spend(weight);
        self.size(&the_loop.loop_cond);
        // Past the limit it is refused, and counting on would itself be costly.
        let goes_on = self.repeats.at(Extent::ASSUMED) <= MOST_STEPS_AT_ONCE;
        let step = if goes_on { self.size(&the_loop.loop_step) } else { Size::default() };
        self.variables.truncate(self.variables.len() - 2);
        self.repeats = outside;

        let total = if let Size::List(_, it) = step { Size::List(length, it) } else { step };
        self.copy(&total);
        self.variables.push((&the_loop.accu_var, total));
        let result = self.size(&the_loop.result);
        self.variables.pop();
        result
    }

    fn call(&mut self, call: &'a CallExpr) -> Size {
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let sizes: Vec<_> = operands.map(|operand| self.size(operand)).collect();
        let last = call.args.last().map(|it| &it.expr);
        let (name, nothing) = (call.func_name.as_str(), Size::default());
        let all = |this: &Self| sizes.iter().map(|it| this.weight(it)).sum::<Bound>();
        let (work, result) = match (name, sizes.as_slice()) {
            (op::CONDITIONAL, [_, a, b]) => (Bound::default(), a.clone().or(b.clone())),
            (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, [of, key]) => {
                let part = match last {
                    Some(Expr::Literal(LiteralValue::String(field))) => of.part(field.inner()),
                    _ => of.part(""),
                };
                let copied = if matches!(of, Size::Optional(_)) { of } else { &part };
                let work = self.weight(copied) + self.weight(key);
                (work, if name == op::INDEX { part } else { part.optional() })
            }
            // A comparison ends with the shorter of the two.
            (op::EQUALS | op::NOT_EQUALS | "startsWith" | "endsWith", [a, b]) => {
                let (a, b) = (self.weight(a), self.weight(b));
                (std::cmp::min_by_key(a, b, |it| it.at(Extent::LARGE)), nothing)
            }
            (op::IN, [key, Size::Labels | Size::Annotations]) => (self.weight(key), nothing),
            ("size", [Size::List(..) | Size::Labels]) => (Bound::default(), nothing),
            (COMPILED_MATCHES, [text, _]) => {
                let pattern = match last {
                    Some(Expr::Literal(LiteralValue::Int(at))) => self.checked.pattern(*at.inner()),
                    _ => None,
                };
                let length = self.weight(text);
                (pattern.map(|it| it.work(length.clone())).unwrap_or_default() + length, nothing)
            }
            ("indexOf", [text, part]) => {
                (self.weight(text) * self.weight(part) + all(self) * 2, nothing)
            }
            (op::ADD, [Size::List(m, a), Size::List(n, b)]) => (
                all(self),
                Size::List(m.clone() + n.clone(), (**a).clone().or((**b).clone()).into()),
            ),
            (op::ADD | "lowerAscii" | "upperAscii" | "trim" | "substring", _) => {
                (all(self), Size::Plain(all(self)))
            }
            ("string", _) => (all(self), Size::Plain(all(self).or(LONGEST_WORD.into()))),
            ("orValue", [Size::Optional(value), fallback]) => {
                (all(self), (**value).clone().or(fallback.clone()))
            }
            _ => (all(self), nothing),
        };
        self.spend(work);
        result
    }
}
