/* A flame graph that is a whole picture without its script, which only adds zooming. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "view/flame.h"
#include "view/grouping.h"
#include "view/values.h"
#include "view/view.h"

/* In pixels. The script has the first three too. */
#define GRAPH_WIDTH 1180
#define CHARACTER_WIDTH 7.3
#define TEXT_INSET 3
#define PADDING 10
#define ROW_HEIGHT 17
#define LINE_HEIGHT 20
#define NARROWEST_BOX 0.1

static const char style[] = "<style>text{font:12px monospace;fill:#1c1c1c;white-space:pre}"
			    ".graph text{pointer-events:none}.graph g{cursor:pointer}"
			    ".graph g:hover rect{stroke:#1c1c1c}</style>\n";

static const char script[] =
	"<script><![CDATA[\n"
	"for (const graph of document.querySelectorAll('.graph')) {\n"
	"  const boxes = [...graph.children].map(g => {\n"
	"    const [title, rect, text] = g.children, at = key => +rect.getAttribute(key);\n"
	"    const name = [...title.textContent.split('\\n')[0]];\n"
	"    return {g, rect, text, name, x: at('x'), y: at('y'), width: at('width')};\n"
	"  });\n"
	"  graph.addEventListener('click', event => {\n"
	"    const to = boxes.find(box => box.g === event.target.parentNode);\n"
	"    for (const box of to ? boxes : []) {\n"
	"      const left = Math.max(box.x, to.x), scale = 1180 / to.width;\n"
	"      const overlap = Math.min(box.x + box.width, to.x + to.width) - left;\n"
	"      box.g.style.display = overlap > 0.01 ? '' : 'none';\n"
	"      if (overlap <= 0.01) continue;\n"
	"      const x = (left - to.x) * scale, room = Math.floor((overlap * scale - 6) / 7.3);\n"
	"      box.g.style.opacity = box.y > to.y ? 0.5 : 1;\n"
	"      box.rect.setAttribute('x', x);\n"
	"      box.rect.setAttribute('width', overlap * scale);\n"
	"      box.text.setAttribute('x', x + 3);\n"
	"      box.text.textContent = box.name.length <= room ? box.name.join('')\n"
	"        : room < 3 ? '' : box.name.slice(0, room - 1).join('') + '\\u2026';\n"
	"    }\n"
	"  });\n"
	"}\n"
	"]]></script>\n";

struct canvas {
	struct buffer body;
	size_t y;
	const struct view_options *options;
	const struct diff *diff; /* Or NULL. */
};

static size_t character_len(const char *text)
{
	size_t len = 1;
	while ((text[len] & 0xc0) == 0x80)
		len++;
	return len;
}

/* At most @room characters of @text, which becomes an ellipsis at the end, or nothing. */
static void append_xml(struct buffer *out, const char *text, size_t room)
{
	char printable[2 * MAX_NAME_SHOWN];
	text_printable(printable, sizeof(printable), text);
	size_t count = 0;
	for (const char *at = printable; *at; at += character_len(at))
		count++;
	bool is_cut = count > room;
	if (is_cut && room < 3)
		return;
	const char *at = printable;
	for (size_t left = is_cut ? room - 1 : count; left--; at += character_len(at)) {
		if (strchr("<>&", *at))
			buffer_format(out, "&#%d;", *at);
		else if (text_starts_with(at, "\xef\xbf\xbe") ||
			 text_starts_with(at, "\xef\xbf\xbf"))
			buffer_append_text(out, "&#xfffd;"); /* XML has no place for these two. */
		else
			buffer_append(out, at, character_len(at));
	}
	if (is_cut)
		buffer_append_text(out, "&#x2026;");
}

static void draw_line(struct canvas *canvas, const char *text)
{
	canvas->y += LINE_HEIGHT;
	buffer_format(&canvas->body, "<text x=\"%d\" y=\"%zu\">", PADDING, canvas->y);
	append_xml(&canvas->body, text, (size_t)(GRAPH_WIDTH / CHARACTER_WIDTH));
	buffer_append_text(&canvas->body, "</text>\n");
}

/* A function has the same shade in every picture. */
static uint32_t colour_of_kind(const struct flame_box *box)
{
	static const uint32_t bases[] = {
		[BOX_NATIVE] = 0xf29a4a,
		[BOX_KERNEL] = 0x7aa8e0,
		[BOX_RUNTIME] = 0x78b878,
		[BOX_GROUP] = 0xc0c0c0,
	};
	uint32_t shade = XXH32(box->name, strlen(box->name), 0) % 48;
	return bases[box->kind] + (box->kind == BOX_GROUP ? 0x101010 : shade << 8 | shade / 2);
}

static uint32_t colour_of_change(const struct diff_row *row)
{
	if (row && row->flat.is_significant)
		return row->flat.low > 0 ? 0xf2695c : 0x5c9cf2;
	if (row && row->cumulative.is_significant)
		return row->cumulative.low > 0 ? 0xf9c6c0 : 0xc0d9f9;
	return 0xe0e0e0;
}

static const struct diff_row *row_of_box(const struct diff *diff, const struct flame_box *box)
{
	const char *label = diff->options.label;
	if (label)
		return box->depth == 1 && strlen(box->name) > strlen(label)
			       ? diff_find(diff, box->name + strlen(label) + 1, false)
			       : NULL;
	return box->kind == BOX_GROUP ? NULL : diff_find(diff, box->name, box->kind == BOX_KERNEL);
}

static void append_change(const struct diff *diff, const char *title, const struct change *change,
			  struct buffer *out)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	describe_change(diff->after, diff->options.measure, change, &text);
	buffer_format(out, "\n%s, in all its stacks: ", title);
	append_xml(out, text.data, SIZE_MAX);
}

static void draw_box(struct canvas *canvas, const struct profile *profile,
		     const struct flame *flame, const struct flame_box *box)
{
	struct buffer *out = &canvas->body;
	struct mass total = flame->boxes.items[0].mass;
	double scale = GRAPH_WIDTH / fmax((double)total.value, 1);
	double x = (double)box->start * scale, width = (double)box->mass.value * scale;
	size_t y = (size_t)(flame->nr_levels - 1 - box->depth) * ROW_HEIGHT;
	const struct diff_row *row = canvas->diff ? row_of_box(canvas->diff, box) : NULL;
	buffer_append_text(out, "<g><title>");
	append_xml(out, box->name, SIZE_MAX);
	buffer_format(out, "\n%s, %.2f%% &#xb1; %.2f, %.0f samples",
		      format_value(profile, box->mass.value).text,
		      percent(box->mass.value, total.value),
		      box->depth ? share_margin(box->mass, total) : 0, box->mass.draws);
	if (row) {
		append_change(canvas->diff, "flat", &row->flat, out);
		append_change(canvas->diff, "cumulative", &row->cumulative, out);
	}
	buffer_format(
		out,
		"</title><rect x=\"%.3f\" y=\"%zu\" width=\"%.3f\" height=\"%d\" fill=\"#%06x\"/><text x=\"%.1f\" y=\"%zu\">",
		x, y, width, ROW_HEIGHT - 1,
		canvas->diff ? colour_of_change(row) : colour_of_kind(box), x + TEXT_INSET,
		y + ROW_HEIGHT - 5);
	append_xml(out, box->name, (size_t)(fmax(width - 2 * TEXT_INSET, 0) / CHARACTER_WIDTH));
	buffer_append_text(out, "</text></g>\n");
}

static void draw_graph(struct canvas *canvas, const struct profile *profile, const char *title)
{
	CLEANUP(buffer_drop) struct buffer heading = { 0 };
	buffer_append_text(&heading, title);
	describe_basis(profile, &heading);
	draw_line(canvas, heading.data);
	CLEANUP(flame_drop)
	struct flame flame = flame_of(profile, NARROWEST_BOX / GRAPH_WIDTH,
				      !grouping_is_label(canvas->options->by));
	canvas->y += PADDING;
	buffer_format(&canvas->body, "<g class=\"graph\" transform=\"translate(%d %zu)\">\n",
		      PADDING, canvas->y);
	VEC_EACH(box, &flame.boxes)
		draw_box(canvas, profile, &flame, box);
	buffer_append_text(&canvas->body, "</g>\n");
	canvas->y += (size_t)flame.nr_levels * ROW_HEIGHT;
}

static void finish(struct canvas *canvas, struct buffer *out)
{
	size_t width = GRAPH_WIDTH + 2 * PADDING, height = canvas->y + PADDING;
	buffer_format(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%zu\" height=\"%zu\" viewBox=\"0 0 %zu %zu\">\n"
		"%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		width, height, width, height, style);
	buffer_append(out, canvas->body.data, canvas->body.len);
	buffer_format(out, "%s</svg>\n", script);
	buffer_drop(&canvas->body);
}

void view_svg(const struct profile *profile, const struct view_options *options, struct buffer *out)
{
	struct canvas canvas = { .options = options };
	draw_graph(&canvas, profile, "");
	draw_line(
		&canvas,
		"Orange is native code, blue the kernel, green a language runtime's functions. Click to zoom.");
	finish(&canvas, out);
}

/* Both sides, since what is gone has no width after. */
void view_svg_diff(const struct diff *diff, const struct view_options *options, struct buffer *out)
{
	struct canvas canvas = { .options = options, .diff = diff };
	draw_line(
		&canvas,
		"Red rose and blue fell: strong in the function itself, pale in what it calls. Grey is within noise. Click to zoom.");
	draw_graph(&canvas, diff->after, "after   ");
	draw_graph(&canvas, diff->before, "before  ");
	finish(&canvas, out);
}
