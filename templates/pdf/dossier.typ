#import "blocks.typ": *

#let data = json("data.json")
#let outline = data.content
#show: styled.with(data)

#set page(
  paper: "a4",
  margin: (x: 18mm, top: 22mm, bottom: 20mm),
  header: context if here().page() > 1 {
    soft(grid(columns: (1fr, auto), column-gutter: 2em, data.header, outline.kind))
  },
  footer: context align(right, soft[Page #here().page() of #counter(page).final().first()]),
)
#show heading.where(level: 1): set text(size: 15pt)
#show heading.where(level: 2): set text(size: 12.5pt)

#soft(text(tracking: 0.06em, upper(outline.kind)))
#block(above: 0.9em, below: 1.2em, text(
  size: if outline.name.clusters().len() > 100 { 14pt } else { 21pt }, strong(outline.name),
))
#show-all(outline.blocks)
