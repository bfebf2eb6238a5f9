/** An episode or a clip: its cameras play together, and a line in each plot follows them. */

/** @import {Episode} from "./api.js" */
import { urlOf } from "./api.js";
import { button, clamp, make, styled, titled } from "./dom.js";
import { Figure, pixelsFor } from "./figure.js";

const MS_PER_STEP = 125;
const SVG = "http://www.w3.org/2000/svg";

/** @param {string} key */
const short = (key) => key.replace(/^steps\//, "");
/** @param {number | null | undefined} value */
const rounded = (value) => (typeof value === "number" ? String(Number(value.toPrecision(3))) : "NaN");
/** @param {number} index */
const lineColor = (index) => `hsl(${(215 + index * 137.5) % 360} 60% var(--line-lightness))`;

export class Player {
  step = 0;
  /** Each shows a step, and may take a while for that. @type {((step: number) => unknown)[]} */
  #followers = [];
  #steps;
  #timer = 0;
  #button = button("", () => this.toggle(), "Play");

  /** @param {number} row @param {string} address @param {Episode} episode */
  constructor(row, address, episode) {
    this.#steps = episode.steps;
    const slider = Object.assign(make("input"), { type: "range", max: String(episode.steps - 1), ariaLabel: "Step" });
    const counter = make("output");
    slider.oninput = () => this.goTo(slider.valueAsNumber);
    this.#followers.push((step) => {
      slider.valueAsNumber = step;
      counter.textContent = `step ${step} of 0-${episode.steps - 1}`;
    });
    const cameras = Object.entries(episode.cameras).map(([key, frames]) => this.#camera(row, address, key, frames));
    const texts = Object.entries(episode.texts).map(([key, values]) => this.#text(key, values));
    const screens = styled(make("div", "panes", ...cameras), { "--across": Math.ceil(Math.sqrt(cameras.length)) });
    if (!cameras.length) screens.append(make("p", "faint", "This episode has no camera."));
    this.element = make("div", "player", screens, ...texts, make("div", "controls", this.#button, slider, counter));
    this.plots = Object.entries(episode.plots).map(([key, lines]) => this.#plot(key, lines, episode.every));
    this.plots.sort((one, other) => other.childElementCount - one.childElementCount); // Those without a curve come last.
    this.#show(0);
  }

  toggle() {
    if (this.#timer) return this.stop();
    this.#button.textContent = "Pause";
    const advance = async () => {
      const [timer, due] = [this.#timer, performance.now() + MS_PER_STEP];
      await this.#show((this.step + 1) % this.#steps); // A slow server slows it down, and no frame is skipped.
      if (timer === this.#timer) this.#timer = setTimeout(advance, due - performance.now());
    };
    this.#timer = setTimeout(advance);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#button.textContent = "Play";
  }

  /** @param {number} step */
  goTo(step) {
    this.stop();
    this.#show(clamp(step, 0, this.#steps - 1));
  }

  /** @param {number} step */
  #show(step) {
    this.step = step;
    return Promise.allSettled(this.#followers.map((follow) => follow(step)));
  }

  /** @param {number} row @param {string} address @param {string} camera @param {number} frames */
  #camera(row, address, camera, frames) {
    const figure = new Figure();
    const caption = make("p", "caption");
    figure.image.alt = `${address}, ${camera}`;
    this.#followers.push((step) => {
      caption.textContent = short(camera) + (step < frames ? "" : ` has only ${frames} frames`);
      figure.load(urlOf("picture", { row, camera, step, side: pixelsFor(640) }));
      return figure.image.decode();
    });
    return make("div", "pane", make("div", "frame", figure.element), caption);
  }

  /** @param {string} key @param {string[]} values */
  #text(key, values) {
    const text = make("b");
    this.#followers.push((step) => text.replaceChildren(values[step] || "(empty)"));
    return make("p", "said", make("span", "faint", `${short(key)} `), text);
  }

  /** @param {string} key @param {(number | null)[][]} lines @param {number} every */
  #plot(key, lines, every) {
    const finite = lines.flat().filter((value) => value !== null);
    const [low, high] = [Math.min(...finite), Math.max(...finite)];
    const now = make("p", "values");
    this.#followers.push((step) => {
      const values = lines.map((line) => rounded(line[Math.floor(step / every)]));
      now.replaceChildren(...values.map((text, index) => styled(make("span", "", text), { color: lineColor(index) })));
    });
    const title = titled(make("h3", "", short(key)), key);
    if (low === high && finite.length === lines.flat().length) {
      return make("div", "plot flat", title, make("span", "faint", `always ${rounded(low)}`));
    }
    const drawing = document.createElementNS(SVG, "svg");
    drawing.setAttribute("viewBox", `0 -0.05 ${Math.max(1, this.#steps - 1)} 1.1`);
    drawing.setAttribute("preserveAspectRatio", "none");
    for (const [index, line] of lines.entries()) {
      // Each line fills the height by itself, or a gripper's 0 and 1 would flatten the small motions of an arm.
      const own = line.filter((value) => value !== null);
      const [top, range] = [Math.max(...own), Math.max(...own) - Math.min(...own)];
      // A value that is not finite leaves a gap.
      const moves = line.map((value, at) =>
        value === null
          ? ""
          : `${at && line[at - 1] !== null ? "L" : "M"}${at * every} ${range ? (top - value) / range : 0.5}`,
      );
      const path = drawing.appendChild(document.createElementNS(SVG, "path"));
      path.setAttribute("d", moves.join(""));
      path.style.stroke = lineColor(index);
    }
    const needle = make("i", "needle");
    const area = make("div", "area", drawing, needle);
    area.onclick = (event) => this.goTo(Math.round((event.offsetX / area.clientWidth) * (this.#steps - 1)));
    this.#followers.push((step) => styled(needle, { left: `${(100 * step) / Math.max(1, this.#steps - 1)}%` }));
    return make("div", "plot", title, make("span", "faint", `${rounded(low)} to ${rounded(high)}`), area, now);
  }
}
