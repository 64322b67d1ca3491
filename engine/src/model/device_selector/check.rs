//! The type check that the API server makes of a selector, and the rewriting that makes the crate act as cel-go does.

use cel::common::ast::operators::{CONDITIONAL, EQUALS, IN, INDEX, LOGICAL_AND, LOGICAL_OR, NOT_EQUALS};
use cel::common::ast::operators::{OPT_INDEX, OPT_SELECT};
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, ListExpr, LiteralValue};

use super::functions::{self, Owner, QUANTITY, SEMVER, Type, accepts};
use super::library::{self, DOMAIN, ENVIRONMENT};

const DEVICE: Type = "kubernetes.DRADevice";
/// The maps by domain, and those by id that they hold.
const ATTRIBUTES: Type = "map(string, map(string, any))";
const CAPACITY: Type = "map(string, map(string, kubernetes.Quantity))";
const ATTRIBUTE_IDS: Type = "map(string, any)";
const CAPACITY_IDS: Type = "map(string, kubernetes.Quantity)";

const TYPE_NAMES: [&str; 11] =
    ["bool", "int", "uint", "double", "string", "bytes", "list", "map", "null_type", "type", "optional_type"];

pub struct Checked {
    pub tree: IdedExpr,
    /// The ids of the attributes and capacities that it reads. `None` if it may read any.
    pub ids: Option<Vec<String>>,
    pub lacking: Option<String>,
}

/// The crate's parser takes over 100 KiB of stack for each level of nesting, which the caller's thread may not have.
pub fn compile(expression: &str) -> Result<Checked, String> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, || checked(expression));
        parser.map_err(|why| why.to_string())?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn checked(expression: &str) -> Result<Checked, String> {
    let mut tree = ENVIRONMENT.parser().enable_ident_escape_syntax(true).parse(expression).map_err(|all| {
        let first = all.errors.first().map(|it| format!("ERROR: <input>:{}:{}: {}", it.pos.0, it.pos.1, it.msg));
        // The crate wraps this one in a dump of its own types.
        let is_deep = all.errors.iter().any(|it| it.msg.contains("Recursion limit"));
        if is_deep { "past the limit of 96 levels of nesting".into() } else { first.unwrap_or_default() }
    })?;
    super::size::check(&tree)?;
    let mut checker = Checker { variables: vec![("device".into(), DEVICE)], ids: Some(Vec::new()), lacking: None };
    match checker.operand(&mut tree)? {
        "bool" | "dyn" => Ok(Checked { tree, ids: checker.ids, lacking: checker.lacking }),
        other => Err(format!("must evaluate to bool or the unknown type, not {other}")),
    }
}

struct Checker {
    /// The innermost last.
    variables: Vec<(String, Type)>,
    ids: Option<Vec<String>>,
    lacking: Option<String>,
}

impl Checker {
    /// For a value that is used whole. If that is a part of the device, all of it may be read.
    fn operand(&mut self, tree: &mut IdedExpr) -> Result<Type, String> {
        let found = self.visit(tree)?;
        Ok(self.used_whole(found))
    }

    fn used_whole(&mut self, found: Type) -> Type {
        if [DEVICE, ATTRIBUTES, CAPACITY, ATTRIBUTE_IDS, CAPACITY_IDS].contains(&found) {
            self.ids = None;
            return if found == DEVICE { DEVICE } else { "map" };
        }
        found
    }

    fn visit(&mut self, tree: &mut IdedExpr) -> Result<Type, String> {
        match &mut tree.expr {
            Expr::Literal(literal) => Ok(type_of(literal)),
            Expr::Ident(name) => {
                let type_name = TYPE_NAMES.contains(&name.as_str()).then_some("type");
                self.variable(name).or(type_name).ok_or_else(|| undeclared(name))
            }
            Expr::Select(select) => {
                let (target, is_test) = (self.visit(&mut select.operand)?, select.test);
                let found = self.field(target, &select.field)?;
                if is_by_domain(target) && is_test {
                    tree.expr = Expr::Literal(LiteralValue::Boolean(true.into()));
                } else if is_by_domain(target) {
                    tree.expr = library_call(DOMAIN, vec![std::mem::take(&mut *select.operand), text(&select.field)]);
                }
                Ok(if is_test { "bool" } else { found })
            }
            Expr::List(list) => {
                let types = list.elements.iter_mut().map(|it| self.operand(it)).collect::<Result<Vec<_>, _>>()?;
                let plain = types.iter().filter(|it| !matches!(**it, "dyn" | "optional_type"));
                match plain.clone().zip(plain.skip(1)).find(|(one, next)| one != next) {
                    Some((one, next)) => Err(format!("expected type '{one}' but found '{next}'")),
                    None => Ok("list"),
                }
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return Err("expected a map's key".into()) };
                    self.operand(&mut entry.key).and_then(|_| self.operand(&mut entry.value))?;
                }
                Ok("map")
            }
            Expr::Call(call) => {
                let (found, replacement) = self.call(call)?;
                replacement.into_iter().for_each(|expr| tree.expr = expr);
                Ok(found)
            }
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::Struct(message) => Err(undeclared(&message.type_name)),
            Expr::Unspecified => Err("expected an expression".into()),
        }
    }

    fn variable(&self, name: &str) -> Option<Type> {
        self.variables.iter().rev().find(|(held, _)| held == name).map(|(_, found)| *found)
    }

    fn field(&mut self, target: Type, name: &str) -> Result<Type, String> {
        Ok(match (target, name) {
            (DEVICE, "driver") => "string",
            (DEVICE, "attributes") => ATTRIBUTES,
            (DEVICE, "capacity") => CAPACITY,
            (DEVICE, "allowMultipleAllocations") => "bool",
            (DEVICE, _) => return Err(format!("undefined field '{name}'")),
            (ATTRIBUTES, _) => ATTRIBUTE_IDS,
            (CAPACITY, _) => CAPACITY_IDS,
            (ATTRIBUTE_IDS | CAPACITY_IDS, _) => {
                self.ids.iter_mut().for_each(|ids| ids.push(name.to_owned()));
                if target == CAPACITY_IDS { QUANTITY } else { "dyn" }
            }
            ("map" | "dyn", _) => "dyn",
            ("optional_type", _) => target,
            _ => return Err(format!("type '{target}' does not support field selection")),
        })
    }

    /// Its type, and what is to take its place.
    fn call(&mut self, call: &mut CallExpr) -> Result<(Type, Option<Expr>), String> {
        let namespace = match call.target.as_ref().map(|target| &target.expr) {
            Some(Expr::Ident(name)) if self.variable(name).is_none() => Some(name.as_str()),
            _ => None,
        };
        let is_method = call.target.is_some() && namespace.is_none();
        let name = match namespace.or(is_method.then_some("")) {
            Some(prefix) => format!("{prefix}.{}", call.func_name),
            None => call.func_name.clone(),
        };
        if functions::is_lacking(&name) {
            self.lacking.get_or_insert(name.trim_start_matches('.').to_owned());
            return Ok(("dyn", None));
        }
        let arguments = call.target.as_deref_mut().filter(|_| is_method).into_iter().chain(&mut call.args);
        let mut types = arguments.map(|it| self.visit(it)).collect::<Result<Vec<_>, _>>()?;
        let literal = |at: usize| match call.args.get(at).map(|it| &it.expr) {
            Some(Expr::Literal(LiteralValue::String(text))) => Some(text.inner()),
            _ => None,
        };
        match (name.as_str(), &types[..], literal(0), literal(1)) {
            (INDEX, &[target, "string" | "dyn"], ..) if is_by_domain(target) => {
                return Ok((self.field(target, "")?, Some(library_call(DOMAIN, std::mem::take(&mut call.args)))));
            }
            (INDEX, &[target @ (ATTRIBUTE_IDS | CAPACITY_IDS), _], _, Some(id)) => {
                return Ok((self.field(target, id)?, None));
            }
            (OPT_INDEX | OPT_SELECT, &[target @ (ATTRIBUTE_IDS | CAPACITY_IDS), _], _, Some(id)) => {
                return self.field(target, id).map(|_| ("optional_type", None));
            }
            (IN, &[_, target @ (ATTRIBUTE_IDS | CAPACITY_IDS)], Some(id), _) => {
                return self.field(target, id).map(|_| ("bool", None));
            }
            (".matches" | ".find" | ".findAll", _, Some(pattern), _) | ("matches", _, _, Some(pattern)) => {
                library::regex(pattern)?;
            }
            _ => {}
        }
        types.iter_mut().for_each(|it| *it = self.used_whole(it));
        let (found, owner) = resolve(&name, &types)?;
        if owner == Owner::Library {
            let arguments = call.target.take().map(|target| *target).into_iter().chain(call.args.drain(..));
            return Ok((found, Some(library_call(name.trim_start_matches('.'), arguments.collect()))));
        }
        // Of two errors cel-go reports the left one and the crate the right. A macro's own step must stay as it is.
        let is_step = |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name.starts_with(['@', '_']));
        if [LOGICAL_AND, LOGICAL_OR].contains(&name.as_str()) && !is_step(&call.args[0]) {
            call.args.reverse();
        }
        Ok((found, None))
    }

    fn comprehension(&mut self, it: &mut ComprehensionExpr) -> Result<Type, String> {
        let range = self.operand(&mut it.iter_range)?;
        if !matches!(range, "list" | "map" | "dyn") {
            return Err(format!("expression of type '{range}' cannot be range of a comprehension"));
        }
        let (outer, accumulator) = (self.variables.len(), self.visit(&mut it.accu_init)?);
        self.variables.push((it.accu_var.clone(), accumulator));
        self.variables.extend([&it.iter_var].into_iter().chain(&it.iter_var2).map(|name| (name.clone(), "dyn")));
        self.operand(&mut it.loop_cond).and_then(|_| self.visit(&mut it.loop_step))?;
        self.variables.truncate(outer + 1);
        let found = self.operand(&mut it.result);
        self.variables.truncate(outer);
        found
    }
}

/// The type of a call, and who evaluates it.
fn resolve(name: &str, types: &[Type]) -> Result<(Type, Owner), String> {
    let agree = |one: Type, other: Type| accepts(one, other) || [one, other].contains(&"null_type");
    let mismatch = || {
        format!("found no matching overload for '{}' applied to '({})'", name.trim_start_matches('.'), types.join(", "))
    };
    match (name, types) {
        (EQUALS, &[left @ ("dyn" | QUANTITY | SEMVER), right]) if agree(left, right) => Ok(("bool", Owner::Library)),
        (EQUALS | NOT_EQUALS, &[left, right]) if agree(left, right) => Ok(("bool", Owner::Crate)),
        (CONDITIONAL, &["bool" | "dyn", yes, no]) if agree(yes, no) => {
            Ok((if yes == no { yes } else { "dyn" }, Owner::Crate))
        }
        (EQUALS | NOT_EQUALS | CONDITIONAL, _) => Err(mismatch()),
        _ => {
            functions::overloads(name).next().ok_or_else(|| undeclared(name.trim_start_matches('.')))?;
            let fitting = functions::overloads(name).filter_map(|(owner, mut parameters)| {
                let result = parameters.pop()?;
                let fits = parameters.len() == types.len() && parameters.iter().zip(types).all(|(a, b)| accepts(a, b));
                fits.then_some((result, owner))
            });
            let either = |one: (Type, Owner), other: (Type, _)| if one.0 == other.0 { one } else { ("dyn", one.1) };
            fitting.reduce(either).ok_or_else(mismatch)
        }
    }
}

fn is_by_domain(found: Type) -> bool {
    found == ATTRIBUTES || found == CAPACITY
}

fn undeclared(name: &str) -> String {
    format!("undeclared reference to '{name}'")
}

fn type_of(literal: &LiteralValue) -> Type {
    match literal {
        LiteralValue::Boolean(_) => "bool",
        LiteralValue::Bytes(_) => "bytes",
        LiteralValue::Double(_) => "double",
        LiteralValue::Int(_) => "int",
        LiteralValue::Null => "null_type",
        LiteralValue::String(_) => "string",
        LiteralValue::UInt(_) => "uint",
    }
}

fn text(text: &str) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(text.to_owned().into())) }
}

fn library_call(name: &str, arguments: Vec<IdedExpr>) -> Expr {
    let args = vec![text(name), IdedExpr { id: 0, expr: Expr::List(ListExpr::new(arguments)) }];
    Expr::Call(CallExpr { func_name: library::ENTRY.into(), target: None, args })
}
