//! `#[derive(Message)]`. Use it through `protoll-monitor`, which documents the trait.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, LitStr, Result};

/// Implements `Message`: the label is the name of the variant or struct, and the value is its fields.
///
/// `#[message(label = "Name")]` on a variant or struct changes the label, and `#[message(skip)]` on
/// a field keeps it out of the value.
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
        #[automatically_derived]
        impl #generics ::protoll_monitor::Message for #name #arguments #bounds {
            #[inline]
            fn label(&self) -> &'static str {
                match *self { #(#labels)* }
            }

            #[inline]
            fn value(&self) -> ::core::option::Option<::protoll_monitor::Value> {
                ::protoll_monitor::Message::read(self, ::protoll_monitor::__private::Taker::whole())
            }

            #[inline]
            fn read(
                &self,
                __taker: ::protoll_monitor::__private::Taker<'_>,
            ) -> ::core::option::Option<::protoll_monitor::Value> {
                #[allow(unused_imports)]
                use ::protoll_monitor::__private::{Opaque as _, Visible as _};
                match *self { #(#values)* }
            }

            #[inline]
            fn item(
                &self,
                __index: usize,
            ) -> ::core::option::Option<(usize, ::core::option::Option<i64>)> {
                #[allow(unused_imports)]
                use ::protoll_monitor::__private::{Opaque as _, Visible as _};
                match *self { #(#items)* }
            }

            #[inline]
            fn carried(&self) -> ::protoll_monitor::__private::Carried<'_> {
                #[allow(unused_imports)]
                use ::protoll_monitor::__private::Carrier as _;
                match *self { #(#replies)* }
            }
        }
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
    let (all, mut members): (Vec<_>, _) = (fields.members().collect(), Vec::new());
    let parts: Vec<_> = (0..all.len()).map(|index| format_ident!("__field{index}")).collect();
    let reply = quote! {
        #path { #(#all: ref #parts,)* } => ::protoll_monitor::__private::Carried::Nothing
            #(.or((&&&::protoll_monitor::__private::Field(#parts)).carried_reply()))*,
    };
    for (field, member) in fields.iter().zip(fields.members()) {
        for attribute in ours(&field.attrs) {
            attribute.parse_nested_meta(|meta| {
                meta.path.is_ident("skip").then_some(()).ok_or(meta.error("expected `skip`"))
            })?;
        }
        members.extend(ours(&field.attrs).next().is_none().then_some(member));
    }
    let bound: Vec<_> = (0..members.len()).map(|index| format_ident!("__field{index}")).collect();
    let pattern = quote!(#path { #(#members: ref #bound,)* .. });
    let fields: Vec<_> =
        bound.iter().map(|field| quote!((&::protoll_monitor::__private::Field(#field)))).collect();
    let numbers: Vec<_> = (0..fields.len()).collect();
    let value = quote! {
        #pattern => ::protoll_monitor::__private::gather(
            [#(#fields.is_visible()),*],
            __taker,
            |__field, __taker| match __field {
                #(#numbers => #fields.field_value(__taker),)*
                _ => ::protoll_monitor::Value::Null,
            },
        ),
    };
    let item = quote! {
        #pattern => ::protoll_monitor::__private::locate([#(#fields.is_visible()),*], __index).map(
            |(__length, __field)| (__length, match __field {
                #(::core::option::Option::Some(#numbers) =>
                    ::protoll_monitor::__private::integer(::core::option::Option::Some(
                        #fields.field_value(::protoll_monitor::__private::Taker::key()),
                    )),)*
                _ => ::core::option::Option::None,
            })
        ),
    };
    Ok([quote!(#path { .. } => #label,), value, item, reply])
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("message"))
}
