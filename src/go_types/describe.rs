//! What a kind's type keeps, adds and drops, for a person to read.

use super::{GoKind, Layout, Member, Omit, Opaque, Primitive, Type};

const MAX_ROWS: usize = 20_000;
const MAX_DEPTH: usize = 40;
const PATH_WIDTH: usize = 56;

impl GoKind<'_> {
    pub fn describe(&self) -> String {
        let mut description = Description::default();
        description.beneath(self.root, "");
        let mut text = format!("{}\n", self.full_name());
        for row in &description.rows {
            text += &format!("  {row}\n");
        }
        if description.rows.len() >= MAX_ROWS {
            return text + "  (and more)\n";
        }
        text + "  It drops every field that is not listed.\n"
    }
}

#[derive(Default)]
struct Description<'a> {
    rows: Vec<String>,
    /// The types that are being listed, since one may hold itself.
    open: Vec<&'a Layout>,
}

impl<'a> Description<'a> {
    fn beneath(&mut self, of_type: Type<'a>, path: &str) {
        let of_type = of_type.pointee();
        let is_open = self
            .open
            .iter()
            .any(|form| std::ptr::eq(*form, of_type.form));
        if is_open || self.open.len() > MAX_DEPTH {
            return self.row(path, "holds a type that is listed above");
        }
        self.open.push(of_type.form);
        if let Some(entries) = of_type.entries() {
            self.beneath(entries, &format!("{path}/*"));
        }
        for member in of_type.members() {
            if self.rows.len() < MAX_ROWS {
                let path = format!("{path}/{}", member.field.name);
                self.row(&path, &habit(member));
                self.beneath(member.of_type, &path);
            }
        }
        self.open.pop();
    }

    fn row(&mut self, path: &str, habit: &str) {
        self.rows
            .push(format!("{path:PATH_WIDTH$}  {habit}").replace(char::is_control, " "));
    }
}

fn habit(member: Member<'_>) -> String {
    let zero = zero(member.of_type);
    let presence = match (member.field.omit, member.of_type.form) {
        (Omit::Never, _) => format!("adds {zero} if unset"),
        (Omit::Nil, _) => "keeps".to_owned(),
        (Omit::Empty, Layout::List(_)) => "drops []".to_owned(),
        (Omit::Empty, Layout::Map(_)) => "drops {}".to_owned(),
        (Omit::Empty, Layout::Bytes) => "drops \"\"".to_owned(),
        (Omit::Empty | Omit::Zero, _) => format!("drops {zero}"),
        (Omit::Unknown, _) => "may drop an empty value".to_owned(),
    };
    let inner = member.of_type.pointee();
    let content = match inner.entries().map_or(inner, Type::pointee).opaque() {
        Some(Opaque::Quantity) => "; respells quantities",
        Some(Opaque::Duration) => "; respells durations",
        Some(Opaque::Time) => "; respells times",
        Some(Opaque::Unknown) => "; its own code decides the content",
        _ => "",
    };
    presence + content
}

fn zero(of_type: Type<'_>) -> String {
    match of_type.form {
        Layout::Scalar(scalar) | Layout::Quoted(scalar @ Primitive::String) => {
            scalar.zero().to_owned()
        }
        Layout::Quoted(scalar) => format!("\"{}\"", scalar.zero()),
        Layout::Struct(_) => "{}".to_owned(),
        Layout::Opaque(opaque) => opaque.zero().unwrap_or("a value").to_owned(),
        Layout::Bytes | Layout::Pointer(_) | Layout::List(_) | Layout::Map(_) => "null".to_owned(),
    }
}
