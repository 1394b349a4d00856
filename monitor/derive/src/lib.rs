//! `#[derive(Message)]`. Use it through `protoll-monitor`, which documents the trait.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, LitStr, Result};

/// Implements `Message`: the label is the name of the variant or struct, and the value is its fields.
///
/// `#[message(label = "Name")]` on a variant or struct changes the label. On a field,
/// `#[message(skip)]` keeps it out of the value, and `#[message(serialize)]` says that the `Serialize`
/// of its types takes no lock, and so may be run.
#[proc_macro_derive(Message, attributes(message))]
pub fn derive_message(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(&syn::parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let arms = match &input.data {
        Data::Struct(data) => vec![arms(quote!(Self), name, &input.attrs, &data.fields)?],
        Data::Enum(data) => {
            if let Some(attribute) = ours(&input.attrs).next() {
                return Err(Error::new_spanned(
                    attribute,
                    "put `#[message]` on a variant, not on the enum",
                ));
            }
            let each = data.variants.iter().map(|variant| {
                let ident = &variant.ident;
                arms(quote!(Self::#ident), ident, &variant.attrs, &variant.fields)
            });
            each.collect::<Result<_>>()?
        }
        Data::Union(_) => return Err(Error::new_spanned(name, "a message is a struct or an enum")),
    };
    let [labels, values, items, replies] =
        [0, 1, 2, 3].map(|method| arms.iter().map(move |arms| &arms[method]));
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        const _: () = {
            use ::core::option::Option as __Option;
            use ::protoll_monitor::__private as __private;
            #[allow(unused_imports)]
            use __private::{Carrier as _, Opaque as _, Visible as _};

            #[automatically_derived]
            impl #generics ::protoll_monitor::Message for #name #arguments #bounds {
                #[inline]
                fn label(&self) -> &'static str {
                    match *self { #(#labels)* }
                }

                #[inline]
                fn value(&self) -> __Option<::protoll_monitor::Value> {
                    ::protoll_monitor::Message::read(self, __private::Taker::whole())
                }

                #[inline]
                fn read(&self, __taker: __private::Taker<'_>) -> __Option<::protoll_monitor::Value> {
                    match *self { #(#values)* }
                }

                #[inline]
                fn item(&self, __index: usize) -> __Option<(usize, __Option<i64>)> {
                    let __taker = __private::Taker::key();
                    match *self { #(#items)* }
                }

                #[inline]
                fn carried(&self) -> __private::Carried<'_> {
                    match *self { #(#replies)* }
                }
            }
        };
    })
}

/// The match arms that give the label, the value, an item and the reply channel of one variant or struct.
fn arms(
    path: TokenStream,
    name: &Ident,
    attributes: &[Attribute],
    fields: &Fields,
) -> Result<[TokenStream; 4]> {
    let mut label = name.unraw().to_string();
    for attribute in ours(attributes) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("label") {
                return Err(meta.error(r#"expected `label = "Name"`"#));
            }
            label = meta.value()?.parse::<LitStr>()?.value();
            Ok(())
        })?;
    }
    let (mut bound, mut all, mut shown, mut takes) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        let (mut is_skipped, mut taker) = (false, quote!(__taker));
        for attribute in ours(&field.attrs) {
            attribute.parse_nested_meta(|meta| {
                match meta.path.get_ident() {
                    Some(word) if word == "skip" => is_skipped = true,
                    Some(word) if word == "serialize" => taker = quote!(__taker.trusting()),
                    _ => return Err(meta.error("expected `skip` or `serialize`")),
                }
                Ok(())
            })?;
        }
        let name = format_ident!("__field{index}");
        bound.push(quote!(#member: ref #name));
        all.push(quote!(__private::Field(#name)));
        if !is_skipped {
            shown.push(quote!((&__private::Field(#name)).is_visible()));
            takes.push(quote!((&__private::Field(#name)).field_value(#taker)));
        }
    }
    let (pattern, numbers) = (quote!(#path { #(#bound,)* }), Vec::from_iter(0..shown.len()));
    let value = quote! {
        #pattern => __private::gather([#(#shown),*], __taker, |__field, __taker| match __field {
            #(#numbers => #takes,)*
            _ => ::protoll_monitor::Value::Null,
        }),
    };
    let item = quote! {
        #pattern => __private::locate([#(#shown),*], __index).map(|(__length, __field)| match __field {
            #(__Option::Some(#numbers) => (__length, __private::integer(__Option::Some(#takes))),)*
            _ => (__length, __Option::None),
        }),
    };
    let reply = quote!(#pattern => __private::Carried::Nothing #(.or((&&&#all).carried_reply()))*,);
    Ok([quote!(#path { .. } => #label,), value, item, reply])
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("message"))
}
