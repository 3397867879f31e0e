//! Sizes, offsets and constants. bindgen lists those that Debian's headers have, and one C program,
//! built with each set of headers, prints their values.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use syn::{Field, ImplItem, Item, Type};

use crate::header::including;
use crate::tools::{Names, Outcome, compile, output_of, scratch, words, write};

const PRINTERS: &str = r#"
#include <stddef.h>
#include <stdio.h>
#include <string.h>
static void number(const char *name, long double value) { printf("%s = %Lf\n", name, value); }
static void text(const char *name, const char *value) { printf("%s = %s\n", name, value); }
#define CONSTANT(name) _Generic(name, char *: text, default: number)(#name, name);
#define TYPE(type) printf(#type ": size %zu, alignment %zu\n", sizeof(type), _Alignof(type));
#define FIELD(type, path) \
    printf(#type "." #path ": at %zu, size %zu\n", offsetof(type, path), sizeof ((type *)0)->path);
#define BIT_FIELD(type, name) { \
    union { type value; unsigned char bytes[sizeof(type)]; } all; \
    memset(&all, 0, sizeof all); \
    all.value.name--; \
    for (size_t at = 0; at < sizeof all; at++) \
        if (all.bytes[at]) printf(#type "." #name ": at %zu, bits %#x\n", at, all.bytes[at]); \
}
"#;

/// bindgen's mark for a type that has no name in C.
const ANONYMOUS: &str = "_bindgen_ty_";

/// The C program that prints every fact of these headers of Debian's.
pub fn program(reference: &Path, headers: &[&str], macros: &Names) -> Outcome<String> {
    let includes: String = headers.iter().map(|name| including(name)).collect();
    let wrapper = scratch("wrapper.h");
    write(&wrapper, &includes)?;
    let bindings = bindgen::builder()
        .header(wrapper.to_string_lossy())
        .clang_arg(format!("-I{}", reference.display()))
        .allowlist_file(format!("{}/ev.*", reference.display()))
        .allowlist_recursively(false)
        .default_non_copy_union_style(bindgen::NonCopyUnionStyle::ManuallyDrop)
        .ignore_functions()
        .prepend_enum_name(false)
        .formatter(bindgen::Formatter::None)
        .generate()
        .map_err(|error| error.to_string())?;
    let items = syn::parse_file(&bindings.to_string()).map_err(|error| error.to_string())?.items;
    let mut lines: Names = statements(&items).into_iter().collect();
    lines.extend(constant_macros(reference, &includes, macros).map(|name| format!("CONSTANT({name})")));
    Ok(format!("{includes}{PRINTERS}int main(void) {{\n{}\n}}\n", Vec::from_iter(lines).join("\n")))
}

/// bindgen misses constants that hold a cast, so the compiler is asked which macros can be one.
fn constant_macros<'a>(
    reference: &Path,
    includes: &str,
    macros: &'a Names,
) -> impl Iterator<Item = &'a String> {
    let plain = macros.iter().filter(|name| !name.contains('/'));
    let mut source = includes.to_owned();
    for name in plain.clone() {
        let value = format!("_Generic(({name}), char *: 0, default: ({name}))");
        source += &format!("#line 1 \"<{name}>\"\nconst long double value_of_{name} = {value};\n");
    }
    let flags = ["-fsyntax-only", "-w", "-ftrack-macro-expansion=0"];
    let errors = compile(reference, &source, &flags).err().unwrap_or_default();
    plain.filter(move |name| !errors.contains(&format!("<{name}>")))
}

/// What `program` prints when it is built with the headers under `include`.
pub fn values(include: &Path, program: &str) -> Outcome<String> {
    let binary = scratch("facts");
    let (binary, linking) = (binary.to_string_lossy(), words("LDFLAGS"));
    let flags = ["-w", "-o", &binary].into_iter().chain(linking.iter().map(String::as_str));
    compile(include, program, &Vec::from_iter(flags))?;
    output_of(Command::new("env").args(words("ABI_WRAPPER")).arg(&*binary))
}

type Records<'a> = BTreeMap<String, (&'static str, Vec<&'a Field>)>;

fn statements(items: &[Item]) -> Vec<String> {
    let (mut lines, mut records) = (Vec::new(), Records::new());
    for item in items {
        match item {
            Item::Const(constant) if constant.ident != "_" => {
                lines.push(format!("CONSTANT({})", constant.ident))
            }
            Item::Struct(it) => {
                drop(records.insert(it.ident.to_string(), ("struct", it.fields.iter().collect())))
            }
            Item::Union(it) => {
                drop(records.insert(it.ident.to_string(), ("union", it.fields.named.iter().collect())))
            }
            Item::Impl(block) => lines.extend(bit_fields(block)),
            _ => {}
        }
    }
    for (name, (keyword, fields)) in &records {
        let is_opaque =
            fields.iter().any(|field| matches!(field_name(field).as_str(), "_unused" | "_address"));
        if !is_opaque && !name.contains("_bindgen") && !name.starts_with("__") {
            lines.push(format!("TYPE({keyword} {name})"));
            lines.extend(
                paths(&records, fields).iter().map(|path| format!("FIELD({keyword} {name}, {path})")),
            );
        }
    }
    lines
}

/// The path to each field, through any structs and unions that have no name of their own.
fn paths(records: &Records, fields: &[&Field]) -> Vec<String> {
    let mut found = Vec::new();
    for field in fields.iter().filter(|field| !field_name(field).starts_with('_')) {
        let (name, kind) = (field_name(field), type_name(&field.ty));
        if let Some((_, inner)) = records.get(&kind).filter(|_| kind.contains(ANONYMOUS)) {
            found.extend(paths(records, inner).iter().map(|path| format!("{name}.{path}")));
        }
        found.push(name);
    }
    found
}

/// bindgen gives each bit field a setter.
fn bit_fields(block: &syn::ItemImpl) -> impl Iterator<Item = String> {
    let owner = type_name(&block.self_ty);
    block.items.iter().filter_map(move |item| {
        let ImplItem::Fn(function) = item else { return None };
        let setter = function.sig.ident.to_string();
        let name = setter.strip_prefix("set_").filter(|name| !name.ends_with("_raw"))?;
        (!owner.starts_with("__")).then(|| format!("BIT_FIELD(struct {owner}, {name})"))
    })
}

fn field_name(field: &Field) -> String {
    let name = field.ident.as_ref().map(ToString::to_string).unwrap_or_default();
    // bindgen renames fields that are keywords in Rust.
    if matches!(name.as_str(), "type_" | "async_") { name.trim_end_matches('_').to_owned() } else { name }
}

fn type_name(kind: &Type) -> String {
    let Type::Path(path) = kind else { return String::new() };
    path.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}
