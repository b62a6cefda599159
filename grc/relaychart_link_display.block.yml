id: relaychart_link_display
label: QT GUI Link Display
category: '[Relaychart]/Link'
flags: [python, need_qt_gui]

parameters:
- {id: title, label: Title, dtype: string, default: 'Link'}
- {id: history, label: History (s), dtype: real, default: '30.0'}
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {id: a, domain: message, optional: true}
- {id: b, domain: message, optional: true}

asserts:
- ${ 0 < history <= 3600 }

templates:
  imports: import relaychart.displays.live
  make: |-
    <% window = 'self.%s.widget' % id %>\
    relaychart.displays.live.link_display(title=${title}, history=${history})
    ${gui_hint() % window}

documentation: |-
  Plots the goodput that arrives at each end node and the share of its frames that are lost, each over the last second, under the scheme and modes in use.

  Input:
      a, b: the status of that Link End Node. One is enough.

  Output:
      None.

  Parameters:
      Title: before the modes.
      History (s): how far back the curves go, in air time.
      GUI Hint: where to dock, as for the stock Qt sinks.

file_format: 1
