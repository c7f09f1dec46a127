//! The types in an expression, and the fields of `pod`. `view` builds the matching values.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Type {
    Bool,
    Number,
    Text,
    /// The element type (unknown while empty), and the most elements.
    List(Option<Box<Type>>, u64),
    Optional(Box<Type>),
    Labels,
    Annotations,
    Object(Object),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Object {
    Pod,
    Metadata,
    Owner,
    Spec,
    Container,
    Status,
    Condition,
    ContainerStatus,
    State,
    Waiting,
    Running,
    Terminated,
}

impl Object {
    pub(super) fn fields(self) -> Vec<(&'static str, Type)> {
        use Type::{Bool, Number, Text};
        let one = Type::Object;
        let many = |of| Type::List(Some(Box::new(one(of))), super::ASSUMED_LIST_LENGTH);
        match self {
            Self::Pod => vec![
                ("metadata", one(Self::Metadata)),
                ("spec", one(Self::Spec)),
                ("status", one(Self::Status)),
            ],
            Self::Metadata => vec![
                ("name", Text),
                ("namespace", Text),
                ("uid", Text),
                ("labels", Type::Labels),
                ("annotations", Type::Annotations),
                ("ownerReferences", many(Self::Owner)),
            ],
            Self::Owner => vec![("apiVersion", Text), ("kind", Text), ("name", Text)],
            Self::Spec => vec![
                ("nodeName", Text),
                ("priority", Number),
                ("priorityClassName", Text),
                ("containers", many(Self::Container)),
                ("initContainers", many(Self::Container)),
            ],
            Self::Container => vec![("name", Text), ("image", Text)],
            Self::Status => vec![
                ("phase", Text),
                ("reason", Text),
                ("conditions", many(Self::Condition)),
                ("containerStatuses", many(Self::ContainerStatus)),
                ("initContainerStatuses", many(Self::ContainerStatus)),
            ],
            Self::Condition => vec![("type", Text), ("status", Text), ("reason", Text)],
            Self::ContainerStatus => vec![
                ("name", Text),
                ("ready", Bool),
                ("restartCount", Number),
                ("state", one(Self::State)),
                ("lastState", one(Self::State)),
            ],
            Self::State => vec![
                ("waiting", one(Self::Waiting)),
                ("running", one(Self::Running)),
                ("terminated", one(Self::Terminated)),
            ],
            Self::Waiting => vec![("reason", Text)],
            Self::Running => vec![],
            Self::Terminated => vec![("reason", Text), ("exitCode", Number)],
        }
    }
}

impl Type {
    /// The type that holds both, if they are alike.
    pub(super) fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::List(a, m), Self::List(b, n)) if a.is_none() || b.is_none() || a == b => {
                Some(Self::List(a.clone().or_else(|| b.clone()), *m.max(n)))
            }
            _ => (self == other).then(|| self.clone()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::List(..) => "a list",
            Self::Optional(_) => "an optional",
            Self::Labels => "the labels",
            Self::Annotations => "the annotations",
            Self::Object(_) => "an object",
        })
    }
}
